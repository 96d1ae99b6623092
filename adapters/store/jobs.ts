import * as z from "zod";
import { type Job, job } from "../../core/job/job.ts";
import { jobKeys, type Lane } from "../../core/stack/table.ts";
import { type Entry, Table, type TableAccess } from "./table.ts";

/** Ties an idempotency key to the job that it first made. */
const claim = z.object({
  format: z.literal(1),
  revision: z.number(),
  jobId: z.string(),
  fingerprint: z.string(),
  /** In epoch seconds. */
  expiresAt: z.number(),
});
export type Claim = z.infer<typeof claim>;

export class JobStore extends Table<Job> {
  readonly #claims: Table<Claim>;

  constructor(access: TableAccess) {
    super(access, { name: "job", schema: job, attributes: jobKeys });
    this.#claims = new Table(access, { name: "claim", schema: claim, attributes: ({ expiresAt }) => ({ expiresAt }) });
  }

  /** The first claim on `key`, which is `wanted` if there was none. */
  async claim(key: string, wanted: Claim): Promise<Claim> {
    return (await this.#claims.create(key, wanted)) ? wanted : ((await this.#claims.get(key)) ?? wanted);
  }

  /** By priority, and then by age. */
  inLane(lane: Lane, limit: number, after?: string): Promise<Entry[]> {
    return this.query({ index: "byLane", partition: lane, limit, after });
  }

  newestFirst(limit: number, after?: string): Promise<Entry[]> {
    return this.query({ index: "byKind", partition: "job", limit, after, descending: true });
  }

  /** Oldest first. An id starts with the time of its submission. */
  submittedBefore(idPrefix: string, limit: number): Promise<Entry[]> {
    return this.query({ index: "byKind", partition: "job", limit, below: idPrefix });
  }

  withIdPrefix(prefix: string, limit: number): Promise<Entry[]> {
    return this.query({ index: "byKind", partition: "job", limit, prefix, descending: true });
  }

  newestNamed(name: string, limit: number): Promise<Entry[]> {
    return this.query({ index: "byName", partition: name, limit, descending: true });
  }
}
