import { constants, mkdirSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../core/errors.ts";
import { batchSizes } from "../core/limits.ts";
import type { LogStore } from "../functions/services.ts";

/** S3 for local mode: one file of frames for each attempt. */
export function logFiles(folder: string): LogStore {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const fileOf = (attemptId: string) => join(folder, `${attemptId}.v1`);
  return {
    async write(attemptId, offset, frames) {
      const file = await open(fileOf(attemptId), constants.O_WRONLY | constants.O_CREAT, 0o600);
      try {
        for (let done = 0; done < frames.length; ) {
          done += (await file.write(frames, done, frames.length - done, offset + done)).bytesWritten;
        }
      } finally {
        await file.close();
      }
    },
    async read(attemptId, offset) {
      const file = await open(fileOf(attemptId)).catch((error) => {
        if (codeOf(error) !== "ENOENT") throw error;
      });
      if (!file) return Buffer.alloc(0);
      try {
        const buffer = Buffer.allocUnsafe(
          Math.max(0, Math.min((await file.stat()).size - offset, batchSizes.logReadBytes)),
        );
        return buffer.subarray(0, (await file.read(buffer, 0, buffer.length, offset)).bytesRead);
      } finally {
        await file.close();
      }
    },
  };
}
