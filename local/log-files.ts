import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { LogStore } from "../control/ports/services.ts";
import { codeOf } from "../core/errors.ts";
import { batchSizes } from "../core/limits.ts";
import { readAt, writeAt } from "./offset-files.ts";

/** One file of frames for each attempt. */
export function logFiles(folder: string): LogStore {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const fileOf = (attemptId: string) => join(folder, `${attemptId}.v1`);
  return {
    write: (attemptId, offset, frames) => writeAt(fileOf(attemptId), offset, frames),
    read: (attemptId, offset) =>
      readAt(fileOf(attemptId), offset, batchSizes.logReadBytes).catch((error) => {
        if (codeOf(error) !== "ENOENT") throw error;
        return Buffer.alloc(0);
      }),
  };
}
