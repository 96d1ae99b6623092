// The last lines of a log, read from its end.
import type { Frame, Stream } from "../core/protocol/log-frames.ts";
import { type Client, idOf, type JobReference } from "./client.ts";

const NEWLINE = 0x0a;

export interface TailOptions {
  /** @default 10 */
  lines?: number;
  /** @default - the last */
  attempt?: number;
  /** Count and give the lines of this stream only. */
  stream?: Stream;
  /** Give each frame the time `at` which it was printed. */
  timestamps?: boolean;
  /** Look no further back than this many pages, each of 256 KiB at most. */
  mostPages?: number;
}

/** `next` is the cursor at which the log goes on. */
export async function tail(
  client: Client,
  job: JobReference,
  options: TailOptions = {},
): Promise<{ frames: Frame[]; next: number }> {
  const { lines = 10, attempt, stream, timestamps, mostPages = Number.POSITIVE_INFINITY } = options;
  const wanted = (frames: Frame[]) => frames.filter((frame) => !stream || frame.stream === stream);
  const last = await client.logPage(idOf(job), { attempt, timestamps, before: "end" });
  const pages = [wanted(last.frames)];
  let newlines = countNewlines(pages.flat());
  // One more line break than lines shows where the first of them starts.
  for (let { start } = last; start && newlines <= lines && pages.length < mostPages; ) {
    const page = await client.logPage(idOf(job), { attempt, timestamps, before: start });
    pages.push(wanted(page.frames));
    newlines += countNewlines(wanted(page.frames));
    start = page.start;
  }

  let [frames, { next, complete }] = [lastLinesOf(pages.toReversed().flat(), lines), last];
  // The end of a running job's log may be only on its host.
  while (!complete) {
    const page = await client.logPage(idOf(job), { attempt, timestamps, cursor: next, live: true });
    [frames, next] = [lastLinesOf([...frames, ...wanted(page.frames)], lines), page.next];
    complete = page.frames.length === 0 || page.pauseMs !== undefined;
  }
  return { frames, next };
}

function countNewlines(frames: Frame[]): number {
  let count = 0;
  for (const { bytes } of frames)
    for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** As with tail(1), a last line that has no line break counts too. */
export function lastLinesOf(frames: Frame[], lines: number): Frame[] {
  if (lines === 0) return [];
  let breaksToPass = lines - (frames.at(-1)?.bytes.at(-1) === NEWLINE ? 0 : 1);
  for (const [index, frame] of [...frames.entries()].toReversed()) {
    for (let at = frame.bytes.lastIndexOf(NEWLINE); at >= 0; at = frame.bytes.subarray(0, at).lastIndexOf(NEWLINE)) {
      if (breaksToPass-- > 0) continue;
      const first = { ...frame, bytes: frame.bytes.subarray(at + 1) };
      return [...(first.bytes.length > 0 ? [first] : []), ...frames.slice(index + 1)];
    }
  }
  return frames;
}
