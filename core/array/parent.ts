// Every change that an array's parent goes through. As in job/lifecycle.ts, applying one twice or late is harmless.
//
// A parent has no attempts. It keeps a window of open children, which are ordinary jobs: enough of them wait in the queue
// to take any room that appears, and more are made from a cursor as those get hosts.

import { missingOutputsOf } from "../files/blobs.ts";
import type { ArrayParent, Job, Waiting } from "../job/job.ts";
import { FOR_DISPATCH, finished, newJob } from "../job/lifecycle.ts";
import { peakMemoryOf } from "../job/usage.ts";
import { arrayLimits } from "../limits.ts";
import { causeOf, weightierCause } from "../verdict/cause.ts";
import { verdictOnChildren } from "../verdict/children.ts";
import type { StopCause } from "../verdict/stop.ts";
import { outgrewMemoryLimit, type Verdict, verdictOf } from "../verdict/verdict.ts";
import { childIdOf, childNameOf } from "./ids.ts";
import { learnedSizes, withNeedsOf } from "./learning.ts";
import { type Cursor, countEnded, countFailed, countUnmade, outgrownBytesOf, type Progress } from "./progress.ts";
import { withValue } from "./spread.ts";

/** What has been seen of the children that a parent had open. */
export interface ChildrenSeen {
  /** The children that have a verdict. */
  ended: Job[];
  /** The children in the queue, by index. */
  queued: Job[];
  /** How many have a host. */
  placed: number;
  /** Present while no further child can be made, since an array that this one follows by index has not got that far. */
  heldBack?: Waiting;
}

export type ChildDetails = Pick<Job, "variables" | "items">;

export function newChild(parent: ArrayParent, index: number, details: ChildDetails, now: number): Job {
  const { array: _, ...spec } = parent.spec;
  return {
    ...newJob(childIdOf(parent.id, index), parent, spec, now),
    // Its spec is its parent's, which is stored already.
    format: 2,
    name: childNameOf(parent.name, index),
    parent: parent.id,
    index,
    grown: parent.grown,
    ...details,
  };
}

/** Counts the children that have ended, learns from them, and ends the array if nothing is left to run. */
export function observed(parent: ArrayParent, seen: ChildrenSeen, now: number): ArrayParent {
  if (parent.verdict) return parent;
  const counted = seen.ended.reduce(withEnded, parent.progress);
  const placed = Math.min(seen.placed, counted.open.length);
  const progress = { ...counted, placed, halt: counted.halt ?? haltOf({ ...parent, progress: counted }, seen) };
  const after = {
    ...parent,
    progress,
    grown: learnedSizes(parent.grown, progress.needs),
    ...standingOf(progress, seen),
  };
  if (progress.open.length === 0 && (countUnmade(progress) === 0 || !makesChildren(after))) return ended(after, now);
  // JSON leaves out what is undefined, as the stored record does.
  return JSON.stringify(after) === JSON.stringify(parent) ? parent : after;
}

/** How many more children to make now. */
export function childrenWanted(parent: ArrayParent, { queued, placed }: ChildrenSeen): number {
  if (!makesChildren(parent)) return 0;
  const { progress, spec } = parent;
  const served = placed + queued.filter(({ waiting }) => waiting?.reason === "launching").length;
  // The more room the array has, the more of it can come free before the next look.
  const toWait = Math.min(Math.max(Math.ceil(served / 2), arrayLimits.waiting.least), arrayLimits.waiting.most);
  // A child that waits for another job can take no room, so it must not keep out one that could.
  const held = queued.filter(({ awaited }) => awaited).length;
  const mostOpen = Math.min(served + held + toWait, spec.array.concurrency ?? arrayLimits.open, arrayLimits.open);
  return Math.max(0, Math.min(mostOpen - progress.open.length, countUnmade(progress)));
}

/** Opens the next children. This is written before they are made, and so it is what holds an array to its concurrency. */
export function withBatch(parent: ArrayParent, indexes: number[], next: Cursor): ArrayParent {
  const { open, cursor } = parent.progress;
  return { ...parent, progress: { ...parent.progress, open: [...open, ...indexes], batchStart: cursor, cursor: next } };
}

export const withHalt = (parent: ArrayParent, halt: Progress["halt"]): ArrayParent =>
  parent.progress.halt || parent.verdict ? parent : { ...parent, progress: { ...parent.progress, halt } };

export const makesChildren = ({ verdict, stopRequestedAt, progress }: ArrayParent): boolean =>
  !verdict && !stopRequestedAt && !progress.halt;

/** Whether the children that are still open are to be stopped. After any other halt they run to their own ends. */
export const stopsChildren = ({ stopRequestedAt, progress }: ArrayParent): boolean =>
  !!stopRequestedAt || progress.halt?.cause === "max_failures";

/** For an array that stops its children. */
export const stopCauseOf = ({ stopRequestedAt }: ArrayParent): StopCause | undefined =>
  stopRequestedAt ? undefined : "max_failures";

export function withEnded(before: Progress, child: Job): Progress {
  const { index = -1, verdict, attempts, state } = child;
  if (!verdict || !before.open.includes(index)) return before;
  const { reason } = verdict;
  const after = {
    ...before,
    open: before.open.filter((other) => other !== index),
    ended: { ...before.ended, [reason]: (before.ended[reason] ?? 0) + 1 },
    needs: withNeedsOf(before.needs, child),
  };
  const lacked = state === "succeeded" ? missingOutputsOf(child) : [];
  if (lacked.length > 0)
    after.lacking = { ...Object.fromEntries(lacked.map((path) => [path, index])), ...before.lacking };
  if (state === "failed" || reason === "stopped") after.firstCause = weightierCause(before.firstCause, causeOf(child));
  if (reason === "oom_killed") {
    const outgrownBytes = outgrewMemoryLimit(verdict) ? Number(verdict.evidence.limitBytes ?? 0) : 0;
    after.outgrownBytes = Math.max(outgrownBytesOf(before) ?? 0, outgrownBytes);
  }
  if (reason !== "completed") {
    const indexes = [...(before.examples[reason] ?? []), index].toSorted((a, b) => a - b);
    after.examples = { ...before.examples, [reason]: indexes.slice(0, arrayLimits.examples) };
  }
  const { startedAt, finishedAt, usage } = attempts.at(-1) ?? {};
  if (state === "stopped" || !startedAt || !finishedAt) return after;
  after.runMs = withValue(before.runMs, Date.parse(finishedAt) - Date.parse(startedAt));
  const peakBytes = peakMemoryOf(usage, verdict);
  if (peakBytes > 0) after.peakMemoryBytes = withValue(before.peakMemoryBytes, peakBytes);
  return after;
}

function haltOf({ spec, progress, stopRequestedAt }: ArrayParent, { ended, placed }: ChildrenSeen): Progress["halt"] {
  if (stopRequestedAt || countEnded(progress) === progress.total) return undefined;
  if (countFailed(progress) > (spec.array.maxFailures ?? Number.POSITIVE_INFINITY)) return { cause: "max_failures" };
  // The children ask for the same. If none gets a host, a million of them need not each wait to be told so.
  const verdict = ended.find(
    ({ state, verdict }) => state === "failed" && verdict?.reason !== "dependency_failed",
  )?.verdict;
  const hasNoHost = placed === 0 && ended.every(({ attempts }) => attempts.length === 0);
  return verdict && hasNoHost ? { cause: "no_host", verdict } : undefined;
}

/** An array is queued for as long as no child has a host, but not for the moment between one child and the next. */
function standingOf(
  progress: Progress,
  { queued, heldBack }: ChildrenSeen,
): { state: Job["state"]; waiting: Waiting | null } {
  const waiting = queued.length > 0 ? queued.find((child) => child.waiting?.reason !== "dispatch")?.waiting : heldBack;
  const isRunning = progress.placed > 0 || (!waiting && countEnded(progress) > 0);
  return isRunning ? { state: "running", waiting: null } : { state: "queued", waiting: waiting ?? FOR_DISPATCH };
}

export function verdictOnUnmade({ halt }: Progress): Verdict {
  if (halt && "verdict" in halt) return halt.verdict;
  return verdictOf(
    halt?.cause === "bad_list" ? "start_failed" : "stopped",
    "schedule",
    "This child was never created.",
  );
}

/** For a job that waits for a child which this array has ended without making: that child, as it is counted. */
export function unmadeChildOf(parent: ArrayParent): Job {
  const child = finished(parent, verdictOnUnmade(parent.progress), 0);
  // Such a child is stopped only because of the array's own trouble, so that is the cause to pass on.
  return {
    ...child,
    finishedAt: parent.finishedAt,
    verdict: child.verdict?.reason === "stopped" ? parent.verdict : child.verdict,
  };
}

/** The children that were never made are counted too, so that a final array's counts add up to its total. */
function ended(parent: ArrayParent, now: number): ArrayParent {
  const { ended: counts } = parent.progress;
  const unmade = countUnmade(parent.progress);
  const { reason } = verdictOnUnmade(parent.progress);
  const progress = {
    ...parent.progress,
    ended: unmade > 0 ? { ...counts, [reason]: (counts[reason] ?? 0) + unmade } : counts,
  };
  return finished({ ...parent, progress }, verdictOnChildren({ ...parent, progress }, unmade), now);
}
