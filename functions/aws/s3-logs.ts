// S3 cannot append, so a log is a run of objects. Each is named after the offset where it ends: the first name that
// sorts after a cursor then holds the cursor's byte, even where two syncs have stored overlapping pieces.
import { GetObjectCommand, ListObjectsV2Command, PutObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import type { LogStore } from "../services.ts";

const folderOf = (attemptId: string) => `logs/v1/${attemptId}/`;
const padded = (offset: number) => String(offset).padStart(16, "0");

export const s3Logs = (client: S3Client, Bucket: string): LogStore => ({
  async write(attemptId, offset, frames) {
    const Key = `${folderOf(attemptId)}${padded(offset + frames.length)}-${padded(offset)}`;
    await client.send(new PutObjectCommand({ Bucket, Key, Body: frames }));
  },
  async read(attemptId, offset) {
    const Prefix = folderOf(attemptId);
    const list = new ListObjectsV2Command({ Bucket, Prefix, StartAfter: Prefix + padded(offset + 1), MaxKeys: 1 });
    const Key = (await client.send(list)).Contents?.[0]?.Key;
    if (!Key) return Buffer.alloc(0);
    const start = Number(Key.slice(Key.lastIndexOf("-") + 1));
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
    return Buffer.from((await Body?.transformToByteArray()) ?? []).subarray(offset - start);
  },
});
