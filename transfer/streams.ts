import type { Duplex, Readable } from "node:stream";
import { decodeFrames, type Frame, gapFrame } from "../core/protocol/log-frames.ts";
import type { Bytes } from "./tar.ts";

/** Takes one line off the stream and leaves the rest in it. Nothing if the stream ends first. */
export function readLine(stream: Readable): Promise<string | undefined> {
  return new Promise((resolve) => {
    const parts: Buffer[] = [];
    const finish = (line?: string) => {
      stream.off("readable", take).off("close", finish).off("end", finish);
      resolve(typeof line === "string" ? line : undefined);
    };
    function take(): void {
      for (let chunk: Buffer | null = stream.read(); chunk; chunk = stream.read()) {
        const end = chunk.indexOf("\n");
        parts.push(end < 0 ? chunk : chunk.subarray(0, end));
        if (end < 0) continue;
        finish(Buffer.concat(parts).toString());
        stream.unshift(chunk.subarray(end + 1));
        return;
      }
    }
    stream.on("readable", take).on("close", finish).on("end", finish);
  });
}

/** Joins two connections. Either may end its half and go on reading, and one that breaks takes the other with it. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [[a, b] as const, [b, a] as const]) {
    from.pipe(to);
    // Without an error, an HTTP/2 stream would close as if it had only ended its half.
    const breakOff = () => to.destroy(new Error("The other end has gone."));
    from.on("error", breakOff).on("close", () => {
      if (!from.readableEnded) breakOff();
      else if (!to.readableEnded) to.end(breakOff);
    });
  }
}

export async function* framesOf(source: Bytes): AsyncGenerator<Frame[]> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    const buffer = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    const { frames, length, isTorn } = decodeFrames(buffer);
    rest = buffer.subarray(length);
    // An engine reports a log that it cannot read inside the stream, and sends no more.
    yield isTorn ? [...frames, gapFrame({ stdout: 0, stderr: 0 })] : frames;
    if (isTorn) return;
  }
}
