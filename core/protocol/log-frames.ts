// An attempt's log is one sequence of frames in the format that Docker multiplexes with: a byte for the stream,
// three zero bytes, the length as a big-endian u32, and the bytes.

import type { LogChunk } from "../api/bodies.ts";

export type Stream = "stdout" | "stderr";

/** Bytes of each stream. */
export type Counts = Record<Stream, number>;

/** A `gap` stands where output is missing. Its bytes are JSON: the `Counts` that were dropped, zero if unknown. */
export interface Frame {
  stream: Stream | "gap";
  bytes: Buffer;
}

const HEADER_BYTES = 8;
const codes = { stdout: 1, stderr: 2, gap: 16 } as const;
const streams = ["stdout", "stderr", "gap"] as const;

export function encodeFrame({ stream, bytes }: Frame): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt8(codes[stream], 0);
  header.writeUInt32BE(bytes.length, 4);
  return Buffer.concat([header, bytes]);
}

/** The whole frames at the start of `buffer`, how many bytes they take, and whether what follows is no frame. */
export function decodeFrames(buffer: Buffer): { frames: Frame[]; length: number; isTorn: boolean } {
  const frames: Frame[] = [];
  let length = 0;
  while (length + HEADER_BYTES <= buffer.length) {
    const code = buffer.readUInt32LE(length);
    const stream = streams.find((name) => codes[name] === code);
    if (!stream) return { frames, length, isTorn: true };
    const end = length + HEADER_BYTES + buffer.readUInt32BE(length + 4);
    if (end > buffer.length) break;
    frames.push({ stream, bytes: buffer.subarray(length + HEADER_BYTES, end) });
    length = end;
  }
  return { frames, length, isTorn: false };
}

/** Joins neighbouring frames of one stream. */
export function coalesce(frames: Frame[]): Frame[] {
  const runs: { stream: Frame["stream"]; parts: Buffer[] }[] = [];
  for (const { stream, bytes } of frames) {
    const last = runs.at(-1);
    if (last?.stream === stream && stream !== "gap") last.parts.push(bytes);
    else runs.push({ stream, parts: [bytes] });
  }
  return runs.map(({ stream, parts }) => ({ stream, bytes: Buffer.concat(parts) }));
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
export const startOfPiece = (name: string): number => Number(name.slice(name.lastIndexOf("-") + 1));

export function chunkOf(frame: Frame): LogChunk {
  if (frame.stream !== "gap") return { stream: frame.stream, data: frame.bytes.toString("base64") };
  const { stdout, stderr } = droppedIn(frame);
  return { stream: "gap", droppedBytes: stdout + stderr };
}

/** Asked for in `Accept`, a page of a log is its frames as they are stored, and the rest of it is in these headers. */
export const rawLog = {
  type: "application/octet-stream",
  next: "x-log-next",
  complete: "x-log-complete",
  pauseMs: "x-log-pause-ms",
};
