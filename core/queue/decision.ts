// What a dispatch pass decides for one queued job.
import type { LaunchFault } from "../capacity/faults.ts";
import { messageOf } from "../errors.ts";
import type { Attempt, Job, Rental, Room, Waiting } from "../job/job.ts";
import { recordLimits, timeouts } from "../limits.ts";
import type { RuntimeName } from "../protocol/protocol.ts";
import { REPORT_BUG } from "../verdict/faults.ts";
import { type Verdict, verdictOf } from "../verdict/verdict.ts";

export interface Placement {
  host: string;
  fleet: string;
  runtime: RuntimeName;
  reserved: Room;
  diskLimitBytes?: number;
  defaultImage?: string;
  skippedVolumes: number[];
  instance?: Rental;
  hostPrice?: Attempt["hostPrice"];
  node?: Attempt["node"];
  followers?: Attempt["followers"];
}

export interface Wait {
  kind: "wait";
  waiting: Waiting;
  /** Berth could not decide on the job, and `waiting` says why. */
  isOwnTrouble?: boolean;
  /** The job waits for its hosts once more, because Berth could not watch them during the first wait. */
  isSecondWait?: boolean;
  /** What keeps the job from getting an instance. */
  fault?: LaunchFault;
  /** The host that is booting for the job. */
  host?: string;
  /** The host on which room is set aside for the job. */
  busyHost?: string;
  /** For a job on several nodes: all the hosts that are booting for it, or on which room is set aside for it. */
  keptHosts?: string[];
  /** Such a job is giving back the instances of so many launches, each of which came up short. */
  shortLaunches?: number;
  /** What it waits for has just gone to a job of another team, or to a younger job of its own team. */
  passedOverBy?: "team" | "owner";
  /** Somebody else's job now has to wait for free room that is set aside for this one, which the job's record does not say yet. */
  startsKeepingRoomIdle?: Job["keepsRoomIdle"];
  /** A host that the job may use is idle, and is too small for it. */
  leavesHostIdle?: boolean;
}

/** A refusal that `isFinal` stands whatever could be launched. */
export type Decision =
  { kind: "place"; placement: Placement } | Wait | { kind: "refuse"; verdict: Verdict; isFinal?: boolean };

export interface Decided {
  job: Job;
  decision: Decision;
}

export const hostsOf = ({ host, followers = [] }: Placement): string[] => [host, ...followers.map((one) => one.host)];

export const hostsKeptBy = ({ keptHosts, busyHost }: Wait): string[] => keptHosts ?? (busyHost ? [busyHost] : []);

/** Whether a wait has more to put on the job's record than its reason. */
export const hasMoreToRecord = ({ passedOverBy, shortLaunches, startsKeepingRoomIdle }: Wait): boolean =>
  !!(passedOverBy || shortLaunches || startsKeepingRoomIdle);

/** Whether the job waits only because other jobs have the room. Such a wait has no time limit. */
export const isForRoom = (waiting: Waiting | null): boolean =>
  waiting?.reason === "busy" || waiting?.reason === "behind";

/** Whether the job's team has to hold less or to get a larger budget first. Such a wait has no time limit either. */
export const isForTeam = (waiting: Waiting | null): boolean =>
  waiting?.reason === "limit" || waiting?.reason === "budget";

const isForDispatch = (waiting: Waiting | null) => waiting?.reason === "dispatch";

/** Whether the job's record says only that Berth is looking for a host. */
export const hasNoReasonYet = (job: Job): boolean => isForDispatch(job.waiting) && !job.waitsOutTrouble;

/** Whether the job's wait for a host has been started again, because Berth could not watch the hosts during the first. */
export const isInSecondWait = (job: Job): boolean => job.waiting?.reason === "out_of_service" && !!job.isInSecondWait;

export const hasTimeLimit = (waiting: Waiting): boolean =>
  !isForRoom(waiting) && !isForTeam(waiting) && waiting.reason !== "launching";

/** A defect that one job brings out is reported on that job, and the pass goes on with the rest. */
export function despiteDefect(job: Job, now: number, decide: () => Decision): Decision & { defect?: true } {
  try {
    return decide();
  } catch (error) {
    const message = `Berth failed to decide where the job can run: ${messageOf(error).slice(0, recordLimits.detailLength)}`;
    const verdict = verdictOf("internal_error", "schedule", message, { hint: REPORT_BUG });
    return { ...waitOutOwnTrouble(job, message, verdict, now), defect: true };
  }
}

/** The reasons for which a job is refused once it has waited for long enough. */
const TIMED_REASONS: Verdict["reason"][] = ["no_capacity", "disk_full", "quota_exceeded", "provision_failed"];

/** A host or fleet whose record cannot be read may be the very one that the job needs, so no job is refused meanwhile. */
export function despiteUnreadRecords({ job, decision }: Decided, names: string[], now: number): Decided {
  if (names.length === 0 || decision.kind !== "refuse") return { job, decision };
  const message = `Waiting, since no other host can take the job, and the record of ${names[0]} cannot be read.`;
  const { verdict } = decision;
  const held = TIMED_REASONS.includes(verdict.reason) ? prolongWait : waitOutOwnTrouble;
  return { job, decision: held(job, message, verdict, now) };
}

/** A wait that has run out goes on by its own clock. Were that clock to start again each time, the job would never end. */
function prolongWait(job: Job, message: string, verdict: Verdict, now: number): Decision {
  const { waiting, waitingSince, launches } = job;
  const isForHost = waiting?.reason === "out_of_service";
  const since = isForHost ? waitingSince : (launches.shortSince ?? launches.throttledSince ?? now);
  if (now - since >= timeouts.ownTroubleMs) return { kind: "refuse", verdict };
  return isForHost
    ? { kind: "wait", waiting: { ...waiting, message }, isSecondWait: job.isInSecondWait }
    : waitOutOwnTrouble(job, message, verdict, now);
}

function waitOutOwnTrouble(job: Job, message: string, verdict: Verdict, now: number): Decision {
  const isOver = job.waitsOutTrouble && isForDispatch(job.waiting) && now - job.waitingSince >= timeouts.ownTroubleMs;
  if (isOver) return { kind: "refuse", verdict };
  return { kind: "wait", waiting: { reason: "dispatch", message }, isOwnTrouble: true };
}
