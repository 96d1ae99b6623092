// A job far back in its lane has no clock of its own for a wait with a time limit. Were that to start only at the front,
// a long lane that can get no host would end a few jobs an hour.
import { launchVerdict } from "../capacity/launch-history.ts";
import type { Job } from "../job/job.ts";
import { FOR_DISPATCH } from "../job/lifecycle.ts";
import { timeouts } from "../limits.ts";
import { MINUTE } from "../units.ts";
import { isForRoom, isInSecondWait } from "./decision.ts";
import { requestOf } from "./sizing.ts";

/** If the wait of its lane's first job has run out, the job has waited with it, for as long as it has been queued. */
export function withWaitOf(job: Job, first: Job, now: number): Job {
  if (job === first || !job.waiting || job.waiting.reason === "backoff") return job;
  const queuedAt = queuedAtOf(job);
  if (sharesWaitForHost(job, first, now)) {
    return {
      ...job,
      waiting: { ...job.waiting, reason: "out_of_service" },
      waitingSince: Math.max(first.waitingSince, queuedAt),
      waitsOutTrouble: undefined,
      // A job that was queued during the second wait is still in its own first.
      isInSecondWait: queuedAt <= first.waitingSince ? first.isInSecondWait : undefined,
    };
  }
  if (hasWaitFromPastOutage(job, first)) return { ...job, waiting: FOR_DISPATCH, waitingSince: now };
  const { shortSince, lastFault, lastFaultAt } = first.launches;
  if (shortSince === undefined || launchVerdict(first, now)?.reason !== "no_capacity") return job;
  // A smaller job may fit a type that EC2 does have.
  if (!asksAtLeastAsMuch(job, first, ["cpus", "memoryBytes"])) return job;
  return { ...job, launches: { ...job.launches, lastFault, lastFaultAt, shortSince: Math.max(shortSince, queuedAt) } };
}

function sharesWaitForHost(job: Job, first: Job, now: number): boolean {
  const hasRunOut = first.waiting?.reason === "out_of_service" && now - first.waitingSince >= timeouts.outOfServiceMs;
  if (!hasRunOut || isInSecondWait(job)) return false;
  // A second wait can run on for a day. A smaller job may meanwhile have a busy host that is away only for a moment.
  const mayHaveOwnHost = isForRoom(job.waiting) && !asksAtLeastAsMuch(job, first, ["cpus", "memoryBytes", "diskBytes"]);
  return !(isInSecondWait(first) && mayHaveOwnHost);
}

/**
 * No pass reads a job while it is far back, so its record may still speak of an outage of its hosts that is long over.
 * The lane's first job was queued at that time too, and shows whether the outage has lasted.
 */
function hasWaitFromPastOutage(job: Job, first: Job): boolean {
  if (job.waiting?.reason !== "out_of_service" || queuedAtOf(first) > job.waitingSince) return false;
  return first.waiting?.reason === "out_of_service"
    ? first.waitingSince - job.waitingSince > MINUTE
    : asksAtLeastAsMuch(first, job, ["cpus", "memoryBytes", "diskBytes"]);
}

const queuedAtOf = (job: Job) => Date.parse(job.attempts.at(-1)?.closedAt ?? job.submittedAt);

const asksAtLeastAsMuch = (job: Job, other: Job, sizes: ("cpus" | "memoryBytes" | "diskBytes")[]) =>
  sizes.every((size) => (requestOf(job)[size].min ?? 0) >= (requestOf(other)[size].min ?? 0));
