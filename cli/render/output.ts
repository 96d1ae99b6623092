import type { LogChunk } from "../../core/api.ts";
import { formatSize } from "../../core/units.ts";
import { write } from "./text.ts";

/** Writes a job's bytes as they are. With `stdoutTo` its stdout goes elsewhere, to leave ours to JSON. */
export function writeChunk(chunk: LogChunk, stdoutTo: NodeJS.WritableStream = process.stdout): Promise<void> {
  if (chunk.stream !== "gap")
    return write(chunk.stream === "stdout" ? stdoutTo : process.stderr, Buffer.from(chunk.data, "base64"));
  const what =
    chunk.droppedBytes > 0
      ? `${formatSize(chunk.droppedBytes)} of output was dropped`
      : "some output may be missing or repeated";
  return write(process.stderr, `\n[berth: ${what} here]\n`);
}
