import {
  type IdempotencyRecord,
  type IndexEntry,
  idempotencyRecord,
  type JobStore,
} from "../../control/ports/store.ts";
import { type Job, job } from "../../core/job/job.ts";
import { jobKeys, type Lane } from "../../core/stack/table.ts";
import { Table, type TableAccess } from "./table.ts";

export class JobTable extends Table<Job> implements JobStore {
  readonly #keys: Table<IdempotencyRecord>;

  constructor(access: TableAccess) {
    super(access, { name: "job", schema: job, attributes: jobKeys });
    this.#keys = new Table(access, {
      name: "claim",
      schema: idempotencyRecord,
      attributes: ({ expiresAt }) => ({ expiresAt }),
    });
  }

  async useIdempotencyKey(key: string, wanted: IdempotencyRecord): Promise<IdempotencyRecord> {
    return (await this.#keys.create(key, wanted)) ? wanted : ((await this.#keys.get(key)) ?? wanted);
  }

  inLane(lane: Lane, limit: number, after?: string): Promise<IndexEntry[]> {
    return this.query({ index: "byLane", partition: lane, limit, after });
  }

  newestFirst(limit: number, after?: string): Promise<IndexEntry[]> {
    return this.query({ index: "byKind", partition: "job", limit, after, descending: true });
  }

  submittedBefore(idPrefix: string, limit: number): Promise<IndexEntry[]> {
    return this.query({ index: "byKind", partition: "job", limit, below: idPrefix });
  }

  withIdPrefix(prefix: string, limit: number): Promise<IndexEntry[]> {
    return this.query({ index: "byKind", partition: "job", limit, prefix, descending: true });
  }

  newestNamed(name: string, limit: number): Promise<IndexEntry[]> {
    return this.query({ index: "byName", partition: name, limit, descending: true });
  }
}
