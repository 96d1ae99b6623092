// A job far back in its lane has no clock of its own for a wait with a time limit. Were that to start only at the front,
// a long lane that can get no host would end a few jobs an hour.
import { launchVerdict } from "../capacity/launch-history.ts";
import type { Job } from "../job/job.ts";
import { timeouts } from "../limits.ts";
import { requestOf } from "./sizing.ts";

/** If the wait of its lane's first job has run out, the job has waited with it, for as long as it has been queued. */
export function withWaitOf(job: Job, first: Job, now: number): Job {
  if (job === first || !job.waiting || job.waiting.reason === "backoff") return job;
  const queuedAt = Date.parse(job.attempts.at(-1)?.closedAt ?? job.submittedAt);
  if (first.waiting?.reason === "out_of_service" && now - first.waitingSince >= timeouts.outOfServiceMs) {
    const waiting = { ...job.waiting, reason: first.waiting.reason };
    return { ...job, waiting, waitingSince: Math.max(first.waitingSince, queuedAt) };
  }
  const { shortSince, lastFault, lastFaultAt } = first.launches;
  if (shortSince === undefined || launchVerdict(first, now)?.reason !== "no_capacity") return job;
  // A smaller job may fit a type that EC2 does have.
  if (!asksAtLeastAsMuch(job, first)) return job;
  return { ...job, launches: { ...job.launches, lastFault, lastFaultAt, shortSince: Math.max(shortSince, queuedAt) } };
}

const asksAtLeastAsMuch = (job: Job, other: Job) =>
  (["cpus", "memoryBytes"] as const).every(
    (size) => (requestOf(job)[size].min ?? 0) >= (requestOf(other)[size].min ?? 0),
  );
