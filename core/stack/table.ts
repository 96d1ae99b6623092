// One DynamoDB table holds jobs, hosts and idempotency keys.
import type { Host } from "../host/host.ts";
import type { Job } from "../job/job.ts";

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
    /** Unfinished jobs only, so that finished ones cost the sweep nothing. */
    byLane: { partitionKey: "lane", sortKey: "rank", carries: "queuedRevision" },
  },
} as const;
export type IndexName = keyof typeof table.indexes;

export type Lane = "queued" | "placed";

/** Sorts by priority, highest first, and then by age. */
export const rankOf = (job: Job): string => `${String(100 - job.spec.priority).padStart(3, "0")}#${job.id}`;

export function jobKeys(job: Job) {
  const lane: Lane = job.state === "queued" ? "queued" : "placed";
  return {
    kind: "job",
    sortId: job.id,
    jobName: job.name,
    ...(!job.verdict && { lane, rank: rankOf(job) }),
    ...(job.state === "queued" && { queuedRevision: job.revision }),
  };
}

export const hostKeys = (host: Host) => ({ kind: "host", sortId: host.name, hostRevision: host.revision });
