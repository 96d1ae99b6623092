// One DynamoDB table holds jobs, hosts and idempotency keys.
import type { Host } from "./host.ts";
import type { Job } from "./job.ts";

/**
 * The indexes hold keys only. They lag, so every reader goes back to the item anyway, and a write that changes no
 * key then costs the index nothing.
 */
export const table = {
  partitionKey: "pk",
  timeToLive: "expiresAt",
  indexes: {
    /** Every job in the order of submission, and every host. */
    byKind: { partitionKey: "kind", sortKey: "sortId" },
    byName: { partitionKey: "jobName", sortKey: "sortId" },
    /** Unfinished jobs only, so that finished ones cost the sweep nothing. */
    byLane: { partitionKey: "lane", sortKey: "rank" },
  },
} as const;
export type IndexName = keyof typeof table.indexes;

export type Lane = "queued" | "placed";

/** Sorts by priority, highest first, and then by age. */
export const rankOf = (job: Job): string => `${String(100 - job.spec.priority).padStart(3, "0")}#${job.id}`;

export function jobKeys(job: Job) {
  const lane: Lane = job.state === "queued" ? "queued" : "placed";
  return { kind: "job", sortId: job.id, jobName: job.name, ...(job.verdict ? {} : { lane, rank: rankOf(job) }) };
}

export const hostKeys = (host: Host) => ({ kind: "host", sortId: host.name });
