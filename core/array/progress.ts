// How far an array has got, as its parent's record holds it, and as the API shows it.
import * as z from "zod";
import { cause, reasons, verdict } from "../verdict/verdict.ts";
import { histogram, spread } from "./spread.ts";

/** Where the making of children stands: the next index to consider, and the place of its first item in the list. */
const cursor = z.object({ index: z.number(), position: z.number() });
export type Cursor = z.infer<typeof cursor>;

const countsByReason = z.partialRecord(z.enum(reasons), z.number());
const examples = z.partialRecord(z.enum(reasons), z.array(z.number()));

/** How many children needed each size that was larger than their file's. */
const countsBySize = z.record(z.string(), z.number());

export const progress = z.object({
  /** How many children it is to run. A rerun of failures has fewer than its spec. */
  total: z.number(),
  cursor,
  /** Where the latest batch began. Only children of that batch can be open and have no record yet. */
  batchStart: cursor,
  /**
   * The indexes of the children that have been made, or are being made, and have not been counted as ended. The write
   * that counts a child also takes it out of this list, so no child is counted twice.
   */
  open: z.array(z.number()),
  /** How many of those had a host when they were last looked at. */
  placed: z.number(),
  ended: countsByReason,
  /** The lowest few indexes that ended for each reason. */
  examples,
  /** The earliest failure among its children, or among the jobs that they depended on. With none, the earliest stop. */
  firstCause: cause.optional(),
  /** For each output that some child has succeeded without creating: one such child's index. */
  lacking: z.record(z.string(), z.number()).optional(),
  runMs: histogram.optional(),
  peakMemoryBytes: histogram.optional(),
  /** The largest memory limit that a child has ended by outgrowing. It is zero if only hosts have run out of memory. */
  outgrownBytes: z.number().optional(),
  needs: z.object({ children: z.number(), memoryBytes: countsBySize, diskBytes: countsBySize }),
  /** Why no more children are made, if it is not that a user has stopped the array. */
  halt: z
    .discriminatedUnion("cause", [
      z.object({ cause: z.literal("max_failures") }),
      /** No child could get a host. Those that are not made are counted with this verdict's reason. */
      z.object({ cause: z.literal("no_host"), verdict }),
      /** What the children wait for has not come about. Those that are not made are counted likewise. */
      z.object({ cause: z.literal("dependency"), verdict }),
      z.object({ cause: z.literal("bad_list"), detail: z.string() }),
    ])
    .optional(),
  /** The array whose failures this one runs again, and whose other children's outputs it takes as its own. */
  source: z.string().optional(),
  /** The largest peak of memory in that array, or in those before it. */
  inheritedPeakBytes: z.number().optional(),
  /** The arrays that have this one as their source. */
  reruns: z.array(z.string()),
});
export type Progress = z.infer<typeof progress>;

export const childCounts = z.object({
  total: z.number(),
  /** `queued` includes the children that have not been made yet, and `running` each child that has a host. */
  states: z.partialRecord(z.enum(["queued", "running", "succeeded", "failed", "stopped"]), z.number()),
  reasons: countsByReason,
});
export type ChildCounts = z.infer<typeof childCounts>;

export const arraySummary = z.object({
  /** A few indexes for each reason but `completed`. */
  examples,
  /** These two cover the children that ran and were not stopped. A median is right to within 5%. */
  runMs: spread.optional(),
  peakMemoryBytes: spread.optional(),
  /** A memory limit that would have held those and any inherited children. It is absent if none completed, or one ran out. */
  fittingMemoryBytes: z.number().optional(),
  /** The largest memory limit that a child has ended by outgrowing. A kill by a host that ran out of memory does not count. */
  outgrownBytes: z.number().optional(),
  /** The sizes at which new children start, once most have needed more than the file gives them. */
  learned: z.object({ memoryBytes: z.number().optional(), diskBytes: z.number().optional() }).optional(),
  /** For a rerun of failures: the array that it continues, and how many children had succeeded there or earlier. */
  inherited: z.object({ from: z.string(), children: z.number() }).optional(),
  /** The ids of the arrays that have run this one's failures again. */
  reruns: z.array(z.string()).optional(),
});
export type ArraySummary = z.infer<typeof arraySummary>;

export function newProgress(total: number, source?: string): Progress {
  const start = { index: 0, position: 0 };
  const needs = { children: 0, memoryBytes: {}, diskBytes: {} };
  return {
    total,
    cursor: start,
    batchStart: start,
    open: [],
    placed: 0,
    ended: {},
    examples: {},
    needs,
    source,
    reruns: [],
  };
}

/** The start of a rerun of the failures of the array `sourceId`. */
export const continuedProgress = (sourceId: string, old: Progress): Progress => ({
  ...newProgress(old.total - (old.ended.completed ?? 0), sourceId),
  lacking: old.lacking,
  inheritedPeakBytes: Math.max(old.peakMemoryBytes?.most ?? 0, old.inheritedPeakBytes ?? 0),
});

/** An array that was stored without `outgrownBytes` has only its largest peak to go by. */
export const outgrownBytesOf = ({ outgrownBytes, ended, peakMemoryBytes }: Progress): number | undefined =>
  (outgrownBytes ?? (ended.oom_killed && peakMemoryBytes?.most)) || undefined;

type Counts = Pick<Progress, "ended">;

export const countEnded = ({ ended }: Counts): number => Object.values(ended).reduce((sum, count) => sum + count, 0);

export const countStopped = ({ ended }: Counts): number => (ended.stopped ?? 0) + (ended.skipped ?? 0);

export const countFailed = (of: Counts): number => countEnded(of) - (of.ended.completed ?? 0) - countStopped(of);

export const countUnmade = (of: Progress): number => of.total - countEnded(of) - of.open.length;
