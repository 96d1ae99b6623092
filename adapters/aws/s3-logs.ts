import { ListObjectsV2Command, PutObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import type { LogStore } from "../../control/ports/services.ts";
import { batchSizes } from "../../core/limits.ts";
import { endOfPiece, namesAfter, pieceName, startOfPiece } from "../../core/protocol/log-frames.ts";
import { deleteUnder, formFor, readRange } from "./s3-blobs.ts";

const folderOf = (attemptId: string) => `logs/v1/${attemptId}/`;

export function s3Logs(client: S3Client, Bucket: string): LogStore {
  /** The keys of the pieces that end after `offset`, the earliest first. */
  async function piecesAfter(attemptId: string, offset: number, MaxKeys: number): Promise<string[]> {
    const Prefix = folderOf(attemptId);
    const list = new ListObjectsV2Command({ Bucket, Prefix, StartAfter: Prefix + namesAfter(offset), MaxKeys });
    return (await client.send(list)).Contents?.flatMap(({ Key }) => Key ?? []) ?? [];
  }

  return {
    form: (attemptId) => formFor(client, Bucket, folderOf(attemptId)),

    async write(attemptId, offset, frames) {
      const Key = folderOf(attemptId) + pieceName(offset, offset + frames.length);
      await client.send(new PutObjectCommand({ Bucket, Key, Body: frames }));
    },

    async read(attemptId, offset) {
      const [key] = await piecesAfter(attemptId, offset, 1);
      return key
        ? readRange(client, Bucket, key, offset - startOfPiece(key), batchSizes.logReadBytes)
        : Buffer.alloc(0);
    },

    async length(attemptId, atLeast) {
      for (let length = atLeast; ; ) {
        const last = (await piecesAfter(attemptId, length, 1000)).at(-1);
        if (!last) return length;
        length = endOfPiece(last);
      }
    },

    async readBefore(attemptId, end) {
      const [key] = end > 0 ? await piecesAfter(attemptId, end - 1, 1) : [];
      if (!key) return { bytes: Buffer.alloc(0), startsWithFrame: true };
      const length = Math.min(end - startOfPiece(key), batchSizes.logTailBytes);
      const offset = end - startOfPiece(key) - length;
      return { bytes: await readRange(client, Bucket, key, offset, length), startsWithFrame: offset === 0 };
    },

    delete: (attemptId) => deleteUnder(client, Bucket)(folderOf(attemptId)),
  };
}
