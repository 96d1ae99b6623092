// Every job of a long lane passes through the lane's front, and would cost a write there just to say that it waits for room.
// So only one of the jobs at the front stores that reason, and the API shows it for the others.
import type { Job, Waiting } from "../job/job.ts";
import { batchSizes } from "../limits.ts";
import { type Decided, hasMoreToRecord, hasNoReasonYet, hasTimeLimit, isForRoom, isForTeam } from "./decision.ts";

/**
 * Takes the decisions for one long lane, in the lane's order and with each job as it is stored. Gives the ids of the jobs
 * whose waits need not be written.
 */
export function waitsThatNeedNoWrite(ofLane: Decided[]): string[] {
  const waits = ofLane.filter(({ decision }) => decision.kind === "wait");
  // Where some jobs wait for something else, no one reason would be true for the others.
  if (!waits.every(({ decision }) => decision.kind === "wait" && isForRoom(decision.waiting))) return [];
  const front = waits.slice(0, batchSizes.laneDepth.first).map(({ job }) => job);
  const mustStoreReason = ({ job }: Decided) => {
    // A parent takes its reason from its own children.
    const siblings = front.filter(({ parent }) => parent === job.parent);
    // The last job stays in the lane the longest, so its write serves the most jobs.
    return job === siblings.at(-1) && !siblings.some(({ waiting }) => isForRoom(waiting));
  };
  return waits.filter((one) => wouldOnlyStoreReason(one) && !mustStoreReason(one)).map(({ job }) => job.id);
}

/** Whether the write would do no more than replace "Looking for a host". */
const wouldOnlyStoreReason = ({ job, decision }: Decided) =>
  hasNoReasonYet(job) &&
  job.launches.shortSince === undefined &&
  decision.kind === "wait" &&
  !decision.fault &&
  !hasMoreToRecord(decision);

/** What is shown for a job that is ahead of the one which stores its lane's reason. */
export function waitingAhead(own: Waiting, { id, waiting: shared }: Job): Waiting {
  if (own.reason !== "dispatch" || !shared || !isForRoom(shared)) return own;
  return { reason: shared.reason, message: `Waiting with ${id} and similar jobs: ${shared.message}` };
}

/**
 * What is shown for a job that is behind the one which stores its lane's reason. Its own record may be out of date anywhere
 * behind the lane's front. With many lanes, passes read less than the whole front, so the same can hold there too.
 */
export function waitingBehind(own: Waiting, { id, waiting: shared }: Job, isAtFront: boolean): Waiting {
  if (!shared) return own;
  if (isAtFront && own.reason !== "dispatch" && (isForRoom(own) || isForTeam(own) || hasTimeLimit(shared))) return own;
  return {
    reason: shared.reason === "launching" ? "behind" : shared.reason,
    message: `Waiting behind ${id} and similar jobs: ${shared.message}`,
  };
}
