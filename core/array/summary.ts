// What the API shows of an array's progress.
import type { JobView } from "../job/job.ts";
import { MiB, sizeLiteral } from "../units.ts";
import {
  type ArraySummary,
  type ChildCounts,
  countEnded,
  countFailed,
  countStopped,
  outgrownBytesOf,
  type Progress,
} from "./progress.ts";
import { spreadOf } from "./spread.ts";

/** The largest of many peaks needs less headroom than the peak of a single run does. */
const HEADROOM = 1.25;
const STEP_BYTES = 16 * MiB;

export function childCountsOf(progress: Pick<Progress, "total" | "placed" | "ended">): ChildCounts {
  const { total, placed, ended } = progress;
  const states = {
    queued: total - countEnded(progress) - placed,
    running: placed,
    succeeded: ended.completed,
    failed: countFailed(progress),
    stopped: countStopped(progress),
  };
  return { total, states: Object.fromEntries(Object.entries(states).filter(([, count]) => count)), reasons: ended };
}

/** `count` is the size of the whole array. `learned` has the sizes at which its children now start, and `statedBytes` is its file's memory. */
export function summaryOf(
  progress: Progress,
  count: number,
  learned: ArraySummary["learned"] = {},
  statedBytes = 0,
): ArraySummary {
  const { examples, runMs, peakMemoryBytes, ended, source, total, inheritedPeakBytes = 0, reruns } = progress;
  const knownPeak =
    ended.oom_killed || !ended.completed || !peakMemoryBytes
      ? undefined
      : Math.max(peakMemoryBytes.most, inheritedPeakBytes);
  return {
    examples,
    runMs: runMs && spreadOf(runMs),
    peakMemoryBytes: peakMemoryBytes && spreadOf(peakMemoryBytes),
    fittingMemoryBytes: knownPeak && limitFor(knownPeak, statedBytes),
    outgrownBytes: outgrownBytesOf(progress),
    learned: learned.memoryBytes || learned.diskBytes ? learned : undefined,
    inherited: source ? { from: source, children: count - total } : undefined,
    reruns: reruns.length > 0 ? reruns : undefined,
  };
}

/** A limit that has just held every child needs no more headroom. */
function limitFor(peakBytes: number, statedBytes: number): number {
  const roomy = Math.ceil((peakBytes * HEADROOM) / STEP_BYTES) * STEP_BYTES;
  return peakBytes <= statedBytes ? Math.min(roomy, statedBytes) : roomy;
}

/** The memory to try next, for an array in which some children outgrew their limit. */
export const memoryForRerun = ({ outgrownBytes }: Pick<ArraySummary, "outgrownBytes"> = {}): string | undefined =>
  outgrownBytes ? sizeLiteral(2 * outgrownBytes) : undefined;

/** The memory that would have been enough for every child, unless the array's file asks for just that. */
export function otherFittingMemory({ summary, spec }: Pick<JobView, "summary" | "spec">): string | undefined {
  const bytes = summary?.fittingMemoryBytes;
  return bytes && bytes !== spec.resources.memoryBytes.min ? sizeLiteral(bytes) : undefined;
}
