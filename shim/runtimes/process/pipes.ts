// A job's stdout and stderr, as named pipes. They are read without buffering, so whatever a dying shim has not yet
// read is still in the pipe for the next. Only a SIGKILL in the moment between a read and its write loses what was read.

import { closeSync, constants, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../../core/clock.ts";
import { codeOf } from "../../../core/errors.ts";
import { STREAMS } from "../../../core/protocol/log-frames.ts";
import { KiB } from "../../../core/units.ts";
import { timing } from "../../timing.ts";
import type { Observer } from "../sandbox.ts";

const scratch = Buffer.allocUnsafe(64 * KiB);

/** Copies the pipes to the log, until they are empty and the last writer has `gone`. */
export async function copyPipes(folder: string, log: Observer["log"], clock: Clock, gone: AbortSignal): Promise<void> {
  const pipes = STREAMS.map((stream) => ({
    stream,
    fd: openSync(join(folder, stream), constants.O_RDWR | constants.O_NONBLOCK),
  }));
  try {
    for (let pause = 0; ; await (pause === 0 ? nextTurn() : clock.sleep(pause, gone))) {
      const isLastLook = gone.aborted;
      pause = Math.min(pause + 1, timing.logFlushMs);
      for (const { stream, fd } of pipes) {
        const bytes = readAvailable(fd);
        if (bytes.length === 0) continue;
        pause = 0;
        await log.append({ stream, bytes });
      }
      if (isLastLook && pause > 0) return;
    }
  } finally {
    for (const { fd } of pipes) closeSync(fd);
  }
}

function readAvailable(fd: number): Buffer {
  try {
    return Buffer.from(scratch.subarray(0, readSync(fd, scratch)));
  } catch (error) {
    if (codeOf(error) === "EAGAIN") return Buffer.alloc(0);
    throw error;
  }
}
