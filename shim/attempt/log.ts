// An attempt's log on its host. Output that cannot be stored is dropped and marked, all but its end: the last lines
// are the ones that say why a job failed.
import pLimit from "p-limit";
import type { Clock } from "../../core/clock.ts";
import { batchSizes, recordLimits } from "../../core/limits.ts";
import { type Counts, type Frame, gapFrame, LARGEST_FRAME_BYTES } from "../../core/protocol/log-frames.ts";
import type { Report, Result } from "../../core/protocol/protocol.ts";
import { KiB, MiB } from "../../core/units.ts";
import { logAllowance, underPressure } from "../host/disk.ts";
import { isNoSpace, type StateFolder } from "../host/state-folder.ts";
import { timing } from "../timing.ts";
import { Segments, tally } from "./segments.ts";

const sizes = {
  /** How far a job may get ahead of whoever is fetching its log. */
  backlog: 32 * MiB,
  /** Enough for a write of its own, though nobody is reading. */
  due: 8 * MiB,
  /** What a log may still grow to on a disk that is short of space. */
  onFullDisk: 1 * MiB,
  /** The end that is held in memory while nothing can be stored. */
  tail: 256 * KiB,
  /** The end that is searched for signs of what went wrong. */
  lastOutput: 8 * KiB,
};
const READER_POLL_MS = 5;

export class AttemptLog {
  readonly #segments: Segments;
  readonly #folder: StateFolder;
  readonly #clock: Clock;
  readonly #onGrowth: () => void;
  readonly #isTimed: boolean;
  readonly #held: Frame[] = [];
  #heldBytes = 0;
  #dropped: Counts | undefined;
  #lastOutput: Buffer = Buffer.alloc(0);
  #readAt: number;
  #peekedAt = Number.NEGATIVE_INFINITY;
  #frozenEnd = { offset: 0, until: 0 };
  readonly #inTurn = pLimit(1);

  constructor(path: string, folder: StateFolder, clock: Clock, onGrowth: () => void, isTimed = false) {
    this.#isTimed = isTimed;
    this.#segments = new Segments(path);
    this.#folder = folder;
    this.#clock = clock;
    this.#onGrowth = onGrowth;
    this.#readAt = clock.now();
  }

  get range(): Report["log"] {
    return { from: this.#segments.from, to: this.#segments.to };
  }

  get lastOutput(): string {
    return this.#lastOutput.toString();
  }

  taken(): Counts & { at: number } {
    const counts = { ...this.#segments.counts };
    for (const frame of [...(this.#dropped ? [gapFrame(this.#dropped)] : []), ...this.#held]) tally(counts, frame);
    return { ...counts, at: this.#segments.writtenAt };
  }

  async append({ stream, bytes }: Frame): Promise<void> {
    if (this.#backlog() === 0) this.#readAt = this.#clock.now();
    this.#lastOutput = Buffer.concat([this.#lastOutput, bytes.subarray(-sizes.lastOutput)]).subarray(-sizes.lastOutput);
    for (let start = 0; start < bytes.length; start += LARGEST_FRAME_BYTES) {
      const piece = bytes.subarray(start, start + LARGEST_FRAME_BYTES);
      this.#held.push({ stream, bytes: piece, at: this.#isTimed ? this.#clock.now() : undefined });
      this.#heldBytes += piece.length;
    }
    this.flush();
    while (this.#heldBytes > sizes.tail) this.#dropOldest();
    while (this.#backlog() > sizes.backlog && this.#hasReader()) await this.#clock.sleep(READER_POLL_MS);
  }

  /** Stores what is held, if there is room. With `last` it spends the ballast to make some. */
  flush(last = false): void {
    if (this.#held.length === 0 || !(last || this.#hasRoom())) return;
    try {
      if (this.#dropped) this.#segments.write(gapFrame(this.#dropped), this.#clock.now());
      this.#dropped = undefined;
      while (this.#held[0]) {
        this.#segments.write(this.#held[0], this.#clock.now());
        this.#heldBytes -= this.#held.shift()?.bytes.length ?? 0;
      }
    } catch (error) {
      // Whatever the cause, the output stays held, and in time is dropped and marked.
      if (last && isNoSpace(error) && this.#folder.dropBallast()) this.flush(true);
    }
    this.#onGrowth();
  }

  get isFollowed(): boolean {
    return this.#clock.now() - this.#peekedAt < timing.followedMs;
  }

  /** Whether it should be stored now. Otherwise it can wait for the next check, and be stored in one write. */
  get isDue(): boolean {
    return this.#backlog() >= sizes.due;
  }

  /** Reads for a user, and confirms nothing. */
  peek(from: number, isLive: boolean): Result<"peekLog"> {
    const now = this.#clock.now();
    this.#peekedAt = now;
    // A reader who stops only at an empty page would never catch up with a job that prints all the time.
    if (now >= this.#frozenEnd.until)
      this.#frozenEnd = { offset: this.#segments.to, until: now + timing.frozenLogEndMs };
    const end = isLive ? this.#segments.to : this.#frozenEnd.offset;
    const data = this.#segments.read(from, end);
    return { data, isAtEnd: from + data.length >= end };
  }

  read(confirmed: number, to: number): { from: number; data: Buffer } {
    this.#confirm(confirmed);
    const { from } = this.#segments;
    return { from, data: this.#segments.read(from, to) };
  }

  /** Has `store` take the next large piece, and returns where the log then goes on. */
  send(to: number, store: (from: number, to: number, frames: Buffer[]) => Promise<void>): Promise<number> {
    return this.#inTurn(async () => {
      const { from } = this.#segments;
      const pieces: Buffer[] = [];
      let end = from;
      this.#readAt = this.#clock.now();
      while (end < Math.min(to, from + batchSizes.logWriteBytes)) {
        const piece = this.#segments.read(end, to);
        if (piece.length === 0) break;
        pieces.push(piece);
        end += piece.length;
      }
      if (end > from) await store(from, end, pieces);
      this.#confirm(end);
      return end;
    });
  }

  #confirm(from: number): void {
    this.#readAt = this.#clock.now();
    this.#segments.confirm(from);
    this.flush();
  }

  #dropOldest(): void {
    const frame = this.#held.shift();
    if (!frame) return;
    this.#heldBytes -= frame.bytes.length;
    this.#dropped ??= { stdout: 0, stderr: 0 };
    tally(this.#dropped, frame);
  }

  #hasRoom(): boolean {
    const { to } = this.#segments;
    if (to < sizes.onFullDisk) return true;
    const space = this.#folder.space();
    const isAbandoned = this.#backlog() > 2 * logAllowance(space) && !this.#hasReader();
    return to < recordLimits.logBytes && !isAbandoned && !underPressure(space);
  }

  #backlog(): number {
    return this.#segments.to - this.#segments.from;
  }

  #hasReader(): boolean {
    return this.#clock.now() - this.#readAt < timing.logReaderMs;
  }
}
