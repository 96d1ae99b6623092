// An attempt's use of memory, CPU and disk over time, in a fixed amount of space.
import * as z from "zod";
import { recordLimits } from "../limits.ts";

export const usage = z.object({
  /** The time that one point covers. It doubles whenever the points run out. */
  stepSeconds: z.number(),
  /** Each point is the most that was seen in its step, so a short spike survives. */
  memoryBytes: z.array(z.number()),
  cpus: z.array(z.number()),
  diskBytes: z.array(z.number()),
  peak: z.object({ memoryBytes: z.number(), cpus: z.number(), diskBytes: z.number() }),
});
export type Usage = z.infer<typeof usage>;
export type Sample = Usage["peak"];

const series = ["memoryBytes", "cpus", "diskBytes"] as const;

export const noUsage = (): Usage => ({
  stepSeconds: 1,
  memoryBytes: [],
  cpus: [],
  diskBytes: [],
  peak: { memoryBytes: 0, cpus: 0, diskBytes: 0 },
});

export function withSample(before: Usage, atSeconds: number, sample: Sample): Usage {
  const { memoryBytes, cpus, diskBytes, peak } = before;
  const after = {
    ...before,
    memoryBytes: [...memoryBytes],
    cpus: [...cpus],
    diskBytes: [...diskBytes],
    peak: { ...peak },
  };
  while (atSeconds / after.stepSeconds >= recordLimits.usagePoints) {
    after.stepSeconds *= 2;
    for (const name of series) after[name] = halved(after[name]);
  }
  const index = Math.max(0, Math.floor(atSeconds / after.stepSeconds));
  for (const name of series) {
    const points = after[name];
    // Steps that nobody watched repeat the last thing seen.
    while (points.length < index) points.push(points.at(-1) ?? 0);
    points[index] = Math.max(points[index] ?? 0, sample[name]);
    after.peak[name] = Math.max(after.peak[name], sample[name]);
  }
  return after;
}

const halved = (points: number[]) =>
  points.flatMap((point, index) => (index % 2 === 0 ? [Math.max(point, points[index + 1] ?? 0)] : []));
