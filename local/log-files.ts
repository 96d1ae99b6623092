import { mkdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { LogStore } from "../control/ports/services.ts";
import { batchSizes } from "../core/limits.ts";
import { readIfThere, writeAt } from "./offset-files.ts";

/** One file of frames for each attempt. */
export function logFiles(folder: string): LogStore {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const fileOf = (attemptId: string) => join(folder, `${attemptId}.v1`);
  const read = async (attemptId: string, offset: number, most: number) =>
    (await readIfThere(fileOf(attemptId), offset, most)) ?? Buffer.alloc(0);
  return {
    write: (attemptId, offset, frames) => writeAt(fileOf(attemptId), offset, frames),
    read: (attemptId, offset) => read(attemptId, offset, batchSizes.logReadBytes),
    length: async (attemptId) => statSync(fileOf(attemptId), { throwIfNoEntry: false })?.size ?? 0,
    async readBefore(attemptId, end) {
      const start = Math.max(0, end - batchSizes.logTailBytes);
      return { bytes: await read(attemptId, start, end - start), startsWithFrame: start === 0 };
    },
    delete: (attemptId) => rm(fileOf(attemptId), { force: true }),
  };
}
