// One DynamoDB table holds every record. docs/architecture.md lists its items.
import { decodeTime, encodeTime, TIME_LEN } from "ulid";
import type { Host } from "../host/host.ts";
import { digestsOf } from "../job/digests.ts";
import { followUpDueAt } from "../job/follow-up.ts";
import { isParent, type Job } from "../job/job.ts";
import { laneOf, PAUSED_LANE, priorityKey } from "../queue/lane.ts";
import { lookAt, type Schedule } from "../schedule/schedule.ts";

/**
 * The indexes lag, so they hold no records, and a write that changes nothing in them costs them nothing. For hosts and
 * queued jobs they carry the revision, so that a dispatch pass reads only those that have changed.
 */
export const table = {
  partitionKey: "pk",
  timeToLive: "expiresAt",
  indexes: {
    /**
     * Every job but children, in the order of submission, and every host. What an index carries cannot be changed without
     * building it anew, so a job's entry has its digests where a host's has its revision.
     */
    byKind: { partitionKey: "kind", sortKey: "sortId", carries: "hostRevision" },
    byName: { partitionKey: "jobName", sortKey: "sortId", carries: undefined },
    /** Lists unfinished jobs, by `partitionOf`, so finished jobs cost the sweep nothing. It also lists due work, charges and the audit log. */
    byLane: { partitionKey: "lane", sortKey: "rank", carries: "queuedRevision" },
  },
} as const;
export type IndexName = keyof typeof table.indexes;

/**
 * `waiting` jobs wait for other jobs, which will release them, so no sweep reads those. `parents` are those that the
 * sweep advances: arrays, pipelines, and any job that is not yet on the lists of the jobs that it waits for.
 */
export const PARTITIONS = ["parents", "waiting", "queued", "placed"] as const;
export type Partition = (typeof PARTITIONS)[number];

/** The same index lists the jobs that have been removed and are still to be deleted, by when that is due. */
export const REMOVED = "removed";

/**
 * Likewise it lists the jobs whose endings are still to be followed up, and the schedules. Those that have only notices left
 * stand apart, so that a backlog of notices cannot hide a job whose dependants are waiting.
 */
export const ENDED = "ended";
export const NOTICES = "notices";
export const SCHEDULES = "schedules";

export type DueList = typeof REMOVED | typeof ENDED | typeof NOTICES;
/** The entries of such a list that are due by `time` sort below this key. */
export const dueBy = (time: number): string => encodeTime(time + 1);

/** The lists of jobs that the sweep goes through. `submitted` has every job but children, the oldest first. */
export type SweptList = DueList | "parents" | "submitted";

/** The index also lists the charges that are still to be added to the daily totals, and the audit log. */
export const CHARGES = "charges";
export const AUDIT = "audit";

/** A queued job's sort key is its lane, a "#", and its place in that lane. "$" is the character after "#". */
export const startOfLane = (lane: string): string => `${lane}#`;
export const endOfLane = (lane: string): string => `${lane}$`;
export const laneIn = (sortKey: string): string => sortKey.slice(0, sortKey.indexOf("#"));

/** The sort keys of a parent's children end in their indexes. This one comes after them all, and after their own children. */
export const afterChildrenOf = (childSortKey: string): string => childSortKey.replace(/(_\d{6})+$/, "_z");

function sortKeyOf(job: Job): string {
  if (partitionOf(job) === "waiting") return job.id;
  if (partitionOf(job) !== "queued") return `${priorityKey(job)}#${job.id}`;
  if (job.waiting?.reason === "backoff") return startOfLane(PAUSED_LANE) + encodeTime(job.waitingSince) + job.id;
  return startOfLane(laneOf(job)) + job.id;
}

export function jobIndexKeys(job: Job): Record<string, string | number> {
  if (job.removal) return { lane: REMOVED, rank: encodeTime(job.removal.dueAt) + job.id };
  const partition = partitionOf(job);
  return {
    // A child is found through its parent.
    ...(!job.parent && { kind: "job", sortId: job.id, jobName: job.name, hostRevision: digestsOf(job) }),
    ...(!job.verdict && { lane: partition, rank: sortKeyOf(job) }),
    ...(job.followUp && {
      lane: job.followUp.owed.length > 0 ? ENDED : NOTICES,
      rank: encodeTime(followUpDueAt(job.followUp)) + job.id,
    }),
    ...(partition === "queued" && { queuedRevision: job.revision }),
  };
}

export function partitionOf(job: Job): Partition {
  if (job.awaited) return job.awaited.isListed ? "waiting" : "parents";
  if (job.isParked) return "waiting";
  return isParent(job) ? "parents" : job.state === "queued" ? "queued" : "placed";
}

export const scheduleKeys = (schedule: Schedule) => ({
  kind: "schedule",
  sortId: schedule.name,
  lane: SCHEDULES,
  rank: encodeTime(lookAt(schedule)) + schedule.name,
});

/** The time that the sort key of a removed job, an ended job or a schedule starts with. */
export const dueAtIn = (sortKey: string): number => decodeTime(sortKey.slice(0, TIME_LEN).padEnd(26, "0"));

export const hostKeys = (host: Host) => ({ kind: "host", sortId: host.name, hostRevision: host.revision });
