// The part of an attempt's log that is on the host, as files that can be deleted once they have been fetched.
// A file's name says where it starts: its offset in the log, and how much of each stream came before it.

import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
  truncateSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { batchSizes } from "../../core/limits.ts";
import {
  type Counts,
  decodeFrames,
  droppedIn,
  encodeFrame,
  type Frame,
  STREAMS,
} from "../../core/protocol/log-frames.ts";
import { MiB } from "../../core/units.ts";

const SEGMENT_BYTES = 4 * MiB;

export function tally(counts: Counts, frame: Frame): void {
  if (frame.stream !== "gap") counts[frame.stream] += frame.bytes.length;
  else for (const stream of STREAMS) counts[stream] += droppedIn(frame)[stream];
}

export class Segments {
  /** The offsets of the first byte that is not known to be stored elsewhere, and of the end. */
  from = 0;
  to = 0;
  /** What the log accounts for, gaps included. */
  readonly counts: Counts = { stdout: 0, stderr: 0 };
  writtenAt = 0;
  readonly #folder: string;
  readonly #files: { path: string; start: number }[] = [];

  constructor(folder: string) {
    this.#folder = folder;
    const names = existsSync(folder) ? readdirSync(folder) : [];
    for (const name of names.toSorted((a, b) => Number.parseInt(a, 10) - Number.parseInt(b, 10))) {
      const [start = 0, stdout = 0, stderr = 0] = name.split("-").map(Number);
      this.#files.push({ path: join(folder, name), start });
      Object.assign(this.counts, { stdout, stderr });
    }
    const last = this.#files.at(-1);
    if (!last) return;
    this.writtenAt = statSync(last.path).mtimeMs;
    const { frames, length } = decodeFrames(readFileSync(last.path));
    // The last shim may have died inside a frame, and a loss of power leaves zeros.
    truncateSync(last.path, length);
    for (const frame of frames) tally(this.counts, frame);
    this.from = this.#files[0]?.start ?? 0;
    this.to = last.start + length;
  }

  /** Writes the whole frame, or throws and leaves the log as it was. */
  write(frame: Frame, now: number): void {
    const last = this.#files.at(-1);
    const file = last && this.to - last.start < SEGMENT_BYTES ? last : this.#addFile();
    const bytes = encodeFrame(frame);
    const descriptor = openSync(file.path, "r+");
    try {
      for (let done = 0; done < bytes.length; ) {
        done += writeSync(descriptor, bytes, done, bytes.length - done, this.to - file.start + done);
      }
    } catch (error) {
      truncateSync(file.path, this.to - file.start);
      throw error;
    } finally {
      closeSync(descriptor);
    }
    this.to += bytes.length;
    this.writtenAt = now;
    tally(this.counts, frame);
  }

  /** Everything before `from` is stored elsewhere, and is let go. */
  confirm(from: number): void {
    this.from = Math.max(this.from, Math.min(from, this.to));
    while (this.#files[0] && (this.#files[1]?.start ?? Number.POSITIVE_INFINITY) <= this.from) {
      rmSync(this.#files[0].path);
      this.#files.shift();
    }
  }

  /** The next whole frames. */
  read(from: number, to: number): Buffer {
    const file = this.#files.findLast(({ start }) => start <= from);
    if (!file || from >= to) return Buffer.alloc(0);
    const buffer = Buffer.allocUnsafe(Math.min(to - from, batchSizes.logReadBytes));
    const descriptor = openSync(file.path, "r");
    try {
      const bytes = buffer.subarray(0, readSync(descriptor, buffer, 0, buffer.length, from - file.start));
      return bytes.subarray(0, decodeFrames(bytes).length);
    } finally {
      closeSync(descriptor);
    }
  }

  #addFile() {
    const file = { path: join(this.#folder, `${this.to}-${this.counts.stdout}-${this.counts.stderr}`), start: this.to };
    mkdirSync(this.#folder, { recursive: true });
    closeSync(openSync(file.path, "w", 0o600));
    this.#files.push(file);
    return file;
  }
}
