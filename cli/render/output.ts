import { droppedIn, type Frame } from "../../core/protocol/log-frames.ts";
import { formatSize } from "../../core/units.ts";
import { write } from "./text.ts";

/** Writes a job's bytes as they are. With `stdoutTo` its stdout goes elsewhere, to leave ours to JSON. */
export function writeFrame(frame: Frame, stdoutTo: NodeJS.WritableStream = process.stdout): Promise<void> {
  if (frame.stream !== "gap") return write(frame.stream === "stdout" ? stdoutTo : process.stderr, frame.bytes);
  const { stdout, stderr } = droppedIn(frame);
  const what =
    stdout + stderr > 0
      ? `${formatSize(stdout + stderr)} of output was dropped`
      : "some output may be missing or repeated";
  return write(process.stderr, `\n[berth: ${what} here]\n`);
}
