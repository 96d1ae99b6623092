// One DynamoDB table holds every record. docs/architecture.md lists its items.
import { encodeTime } from "ulid";
import type { Host } from "../host/host.ts";
import type { Job } from "../job/job.ts";
import { laneOf, PAUSED_LANE, priorityKey } from "../queue/lane.ts";

/**
 * The indexes lag, so they hold no records, and a write that changes nothing in them costs them nothing. For hosts and
 * queued jobs they carry the revision, so that a dispatch pass reads only those that have changed.
 */
export const table = {
  partitionKey: "pk",
  timeToLive: "expiresAt",
  indexes: {
    /** Every job in the order of submission, and every host. */
    byKind: { partitionKey: "kind", sortKey: "sortId", carries: "hostRevision" },
    byName: { partitionKey: "jobName", sortKey: "sortId", carries: undefined },
    /** Unfinished jobs only, so that finished ones cost the sweep nothing. Its partition is the job's `Stage`. */
    byLane: { partitionKey: "lane", sortKey: "rank", carries: "queuedRevision" },
  },
} as const;
export type IndexName = keyof typeof table.indexes;

export const STAGES = ["queued", "placed"] as const;
export type Stage = (typeof STAGES)[number];

/** A queued job's sort key is its lane, a "#", and its place in that lane. "$" is the character after "#". */
export const startOfLane = (lane: string): string => `${lane}#`;
export const endOfLane = (lane: string): string => `${lane}$`;
export const laneIn = (sortKey: string): string => sortKey.slice(0, sortKey.indexOf("#"));

export function sortKeyOf(job: Job): string {
  if (job.state !== "queued") return `${priorityKey(job)}#${job.id}`;
  if (job.waiting?.reason === "backoff") return startOfLane(PAUSED_LANE) + encodeTime(job.waitingSince) + job.id;
  return startOfLane(laneOf(job)) + job.id;
}

export function jobKeys(job: Job) {
  const stage: Stage = job.state === "queued" ? "queued" : "placed";
  return {
    kind: "job",
    sortId: job.id,
    jobName: job.name,
    ...(!job.verdict && { lane: stage, rank: sortKeyOf(job) }),
    ...(job.state === "queued" && { queuedRevision: job.revision }),
  };
}

export const hostKeys = (host: Host) => ({ kind: "host", sortId: host.name, hostRevision: host.revision });
