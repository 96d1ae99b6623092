// An array learns its size. Once most of the children that have ended needed more memory or disk than their file gives
// them, new children start at the size that most of them needed, and skip the attempts that would only fail.
import type { Job } from "../job/job.ts";
import type { Progress } from "./progress.ts";
import { reachedByMost } from "./spread.ts";

const SIZES = ["memoryBytes", "diskBytes"] as const;

/** Fewer children than this may be outliers that happened to come first. */
const LEAST_WITNESSES = 3;

/** Hosts of many sizes can give many different needs. Beyond this many, a new one counts as the next smaller. */
const DISTINCT_SIZES = 32;

/** Adds a child that has ended. Its need is the size of its last attempt, which some host has therefore held. */
export function withNeedsOf(needs: Progress["needs"], { attempts, grown, state }: Job): Progress["needs"] {
  const last = attempts.at(-1);
  if (!last || state === "stopped") return needs;
  const after = { ...needs, children: needs.children + 1 };
  for (const size of SIZES) {
    const bytes = last.reserved[size];
    // A size that growth has chosen is no need until an attempt has had it.
    if (grown[size] !== bytes) continue;
    const known = Object.keys(needs[size]).map(Number);
    const key = known.length < DISTINCT_SIZES ? bytes : known.findLast((other) => other <= bytes);
    if (key !== undefined) after[size] = { ...needs[size], [key]: (needs[size][key] ?? 0) + 1 };
  }
  return after;
}

/** A size that has been learned never falls: children that start at it cannot show that less would have done. */
export function learnedSizes(before: Job["grown"], needs: Progress["needs"]): Job["grown"] {
  const after = { ...before };
  for (const size of SIZES) {
    const bytes = reachedByMost(needs[size], Math.max(needs.children, 2 * LEAST_WITNESSES - 1));
    if (bytes !== undefined && bytes > (before[size] ?? 0)) after[size] = bytes;
  }
  return after;
}

/** For a child that was made before its parent had learned, and has not had a host yet. */
export function startingAt(child: Job, learned: Job["grown"]): Job {
  const isBehind = SIZES.some((size) => (learned[size] ?? 0) > (child.grown[size] ?? 0));
  return isBehind && child.state === "queued" && child.attempts.length === 0 ? { ...child, grown: learned } : child;
}
