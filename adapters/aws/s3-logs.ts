import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import type { LogStore } from "../../control/ports/services.ts";
import { batchSizes } from "../../core/limits.ts";
import { namesAfter, pieceName, startOfPiece } from "../../core/protocol/log-frames.ts";
import { formFor } from "./s3-blobs.ts";

const folderOf = (attemptId: string) => `logs/v1/${attemptId}/`;

export const s3Logs = (client: S3Client, Bucket: string): LogStore => ({
  form: (attemptId) => formFor(client, Bucket, folderOf(attemptId)),

  async write(attemptId, offset, frames) {
    const Key = folderOf(attemptId) + pieceName(offset, offset + frames.length);
    await client.send(new PutObjectCommand({ Bucket, Key, Body: frames }));
  },

  async read(attemptId, offset) {
    const Prefix = folderOf(attemptId);
    const list = new ListObjectsV2Command({ Bucket, Prefix, StartAfter: Prefix + namesAfter(offset), MaxKeys: 1 });
    const Key = (await client.send(list)).Contents?.[0]?.Key;
    if (!Key) return Buffer.alloc(0);
    const first = offset - startOfPiece(Key);
    const Range = `bytes=${first}-${first + batchSizes.logReadBytes - 1}`;
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key, Range }));
    return Buffer.from((await Body?.transformToByteArray()) ?? []);
  },
});
