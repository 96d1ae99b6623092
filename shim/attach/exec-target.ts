import type { Duplex, Readable } from "node:stream";
import type { ExecRequest, TerminalSize } from "../../core/protocol/attach.ts";
import type { Frame } from "../../core/protocol/log-frames.ts";

/** One running attempt, as `berth attach` and `berth exec` reach it. */
export interface ExecTarget {
  dial(port: number): Promise<Duplex>;
  /** Resolves with the command's exit code, once all of its output has been given to `onOutput`. */
  exec(request: ExecRequest, stdin: Readable, onOutput: (frame: Frame) => Promise<void>): Promise<number>;
  /** The user has gone, so a command that still runs is told as a terminal would tell it. */
  hangUp(): Promise<void>;
  resize(size: TerminalSize): Promise<void>;
}
