// An attempt's log is one sequence of frames in the format that Docker multiplexes with: a byte for the stream,
// three zero bytes, the length as a big-endian u32, and the bytes. A timed frame has 32 added to its first byte, and its
// bytes start with the time at which the shim read them, as a big-endian count of milliseconds in six bytes.

import type { LogChunk } from "../api/bodies.ts";
import { isoTime, KiB } from "../units.ts";

export const STREAMS = ["stdout", "stderr"] as const;
export type Stream = (typeof STREAMS)[number];

/** Bytes of each stream. */
export type Counts = Record<Stream, number>;

/** A `gap` stands where output is missing. Its bytes are JSON: the `Counts` that were dropped, zero if unknown. */
export interface Frame {
  stream: Stream | "gap";
  bytes: Buffer;
  at?: number;
}

/** The most output that a shim puts in one frame. */
export const LARGEST_FRAME_BYTES = 64 * KiB;

const HEADER_BYTES = 8;
const TIME_BYTES = 6;
const TIMED = 32;
const codes = { stdout: 1, stderr: 2, gap: 16 } as const;
const streams = ["stdout", "stderr", "gap"] as const;

export function encodeFrame({ stream, bytes, at }: Frame): Buffer {
  const header = Buffer.alloc(HEADER_BYTES + (at === undefined ? 0 : TIME_BYTES));
  header.writeUInt8(codes[stream] + (at === undefined ? 0 : TIMED), 0);
  header.writeUInt32BE(header.length - HEADER_BYTES + bytes.length, 4);
  if (at !== undefined) header.writeUIntBE(Math.floor(at), HEADER_BYTES, TIME_BYTES);
  return Buffer.concat([header, bytes]);
}

/** Reads the header at `offset`, if it is one. `end` is where its frame ends. */
function headerAt(buffer: Buffer, offset: number) {
  const code = buffer.readUInt32LE(offset);
  const isTimed = (code & TIMED) !== 0;
  const stream = streams.find((name) => codes[name] === code - (isTimed ? TIMED : 0));
  const length = buffer.readUInt32BE(offset + 4);
  return stream && !(isTimed && length < TIME_BYTES)
    ? { stream, isTimed, end: offset + HEADER_BYTES + length }
    : undefined;
}

/** The whole frames at the start of `buffer`, how many bytes they take, and whether what follows is no frame. */
export function decodeFrames(buffer: Buffer): { frames: Frame[]; length: number; isTorn: boolean } {
  const frames: Frame[] = [];
  let length = 0;
  while (length + HEADER_BYTES <= buffer.length) {
    const header = headerAt(buffer, length);
    if (!header) return { frames, length, isTorn: true };
    const { stream, isTimed, end } = header;
    if (end > buffer.length) break;
    const body = buffer.subarray(length + HEADER_BYTES, end);
    frames.push(
      isTimed
        ? { stream, bytes: body.subarray(TIME_BYTES), at: body.readUIntBE(0, TIME_BYTES) }
        : { stream, bytes: body },
    );
    length = end;
  }
  return { frames, length, isTorn: false };
}

/**
 * For a part of a log that starts anywhere and ends with a frame: an offset from which it is whole frames.
 *
 * The output in the frame that has been cut may itself look like frames. So those that lead to the end are followed
 * until they have certainly left that frame.
 */
export function frameStartIn(part: Buffer): number {
  const nextAfter = new Map<number, number>();
  let start = part.length;
  for (let offset = part.length - HEADER_BYTES; offset >= 0; offset--) {
    const end = headerAt(part, offset)?.end;
    if (end === undefined || (end !== part.length && !nextAfter.has(end))) continue;
    nextAfter.set(offset, end);
    start = offset;
  }
  while (start < LARGEST_FRAME_BYTES + HEADER_BYTES + TIME_BYTES && start < part.length)
    start = nextAfter.get(start) ?? part.length;
  return start;
}

export const withoutTimes = (frames: Frame[]): Frame[] => frames.map(({ stream, bytes }) => ({ stream, bytes }));

/** Joins neighbouring frames of one stream and one time. */
export function coalesce(frames: Frame[]): Frame[] {
  const runs: { first: Frame; parts: Buffer[] }[] = [];
  for (const frame of frames) {
    const last = runs.at(-1);
    const continues = last?.first.stream === frame.stream && last.first.at === frame.at && frame.stream !== "gap";
    if (continues) last.parts.push(frame.bytes);
    else runs.push({ first: frame, parts: [frame.bytes] });
  }
  return runs.map(({ first, parts }) => ({ ...first, bytes: Buffer.concat(parts) }));
}

export const gapFrame = (dropped: Counts): Frame => ({ stream: "gap", bytes: Buffer.from(JSON.stringify(dropped)) });

export const droppedIn = (gap: Frame): Counts => JSON.parse(gap.bytes.toString());

const padded = (offset: number) => String(offset).padStart(16, "0");

/**
 * S3 cannot append, so there a log is a run of objects. Each is named after the offset where it ends: the first name
 * that sorts after a cursor then holds the cursor's byte, even where overlapping pieces have been stored.
 */
export const pieceName = (from: number, to: number): string => `${padded(to)}-${padded(from)}`;
export const namesAfter = (cursor: number): string => padded(cursor + 1);
export const endOfPiece = (name: string): number => Number.parseInt(name.slice(name.lastIndexOf("/") + 1), 10);
export const startOfPiece = (name: string): number => Number(name.slice(name.lastIndexOf("-") + 1));

export function chunkOf(frame: Frame): LogChunk {
  if (frame.stream !== "gap") {
    const time = frame.at === undefined ? undefined : { at: isoTime(frame.at) };
    return { stream: frame.stream, data: frame.bytes.toString("base64"), ...time };
  }
  const { stdout, stderr } = droppedIn(frame);
  return { stream: "gap", droppedBytes: stdout + stderr };
}

/** Asked for in `Accept`, a page of a log is its frames, and the rest of it is in these headers. */
export const rawLog = {
  type: "application/octet-stream",
  next: "x-log-next",
  complete: "x-log-complete",
  pauseMs: "x-log-pause-ms",
  start: "x-log-start",
  isBehind: "x-log-behind",
};
