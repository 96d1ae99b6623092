import {
  type IdempotencyRecord,
  type IndexEntry,
  idempotencyRecord,
  type JobStore,
} from "../../control/ports/store.ts";
import { type Job, job } from "../../core/job/job.ts";
import { jobKeys, type Stage } from "../../core/stack/table.ts";
import type { TableAccess } from "./items.ts";
import { JobParts, jobItem } from "./job-parts.ts";
import { LaneIndex } from "./lanes.ts";
import { Table } from "./table.ts";
import { UpgradeTable } from "./upgrade.ts";

/** A job is written at each step, and gzip halves what that costs. The functions of format 1 read only text. */
const isCompressed = ({ format }: Job) => format >= 2;

export class JobTable extends Table<Job> implements JobStore {
  readonly lanes = new LaneIndex(this.items);
  readonly upgrade: UpgradeTable;
  readonly #parts: JobParts;
  readonly #keys: Table<IdempotencyRecord>;

  constructor(access: TableAccess) {
    const upgrade = new UpgradeTable(access);
    const parts = new JobParts(access, () => upgrade.isDone());
    super(access, { name: "job", schema: job, attributes: jobKeys, isCompressed, parts });
    this.upgrade = upgrade;
    this.#parts = parts;
    this.#keys = new Table(access, {
      name: "claim",
      schema: idempotencyRecord,
      attributes: ({ expiresAt }) => ({ expiresAt }),
    });
  }

  async useIdempotencyKey(key: string, wanted: IdempotencyRecord): Promise<IdempotencyRecord> {
    return (await this.#keys.create(key, wanted)) ? wanted : ((await this.#keys.get(key)) ?? wanted);
  }

  async deleteFinished(id: string): Promise<void> {
    const text = await this.items.read(id);
    const item = text ? jobItem.parse(JSON.parse(text)) : undefined;
    if (!item?.verdict) return;
    await this.#parts.delete(id, item);
    await this.delete(id, item);
  }

  unfinished(stage: Stage, limit: number, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byLane", partition: stage, limit, after });
  }

  newestFirst(limit: number, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "job", limit, after, descending: true });
  }

  submittedBefore(idPrefix: string, limit: number): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "job", limit, below: idPrefix });
  }

  withIdPrefix(prefix: string, limit: number): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "job", limit, prefix, descending: true });
  }

  newestNamed(name: string, limit: number): Promise<IndexEntry[]> {
    return this.items.query({ index: "byName", partition: name, limit, descending: true });
  }
}
