import {
  type IdempotencyRecord,
  type IndexEntry,
  idempotencyRecord,
  type JobStore,
  type OwedByJob,
  type Range,
  type SweepCursor,
  sweepCursor,
} from "../../control/ports/store.ts";
import { type OutcomeBlock, outcomeBlock } from "../../core/array/outcomes.ts";
import { type Dependants, dependants } from "../../core/dependency/awaited.ts";
import { type Job, job } from "../../core/job/job.ts";
import { type RunToken, runToken } from "../../core/job/run-token.ts";
import { type UnmadeSteps, unmadeSteps } from "../../core/pipeline/progress.ts";
import { priorityKey } from "../../core/queue/lane.ts";
import { jobIndexKeys, type Partition, type SweptList } from "../../core/stack/table.ts";
import { epochSeconds } from "../../core/units.ts";
import { Items, type TableAccess } from "./items.ts";
import { JobParts, jobItem } from "./job-parts.ts";
import { LaneIndex } from "./lanes.ts";
import { Table } from "./table.ts";
import { UpgradeTable } from "./upgrade.ts";

/**
 * A job is written at each step, so its size matters. The functions of format 1 read only text. They never meet a job that
 * waits for others, and with thousands of those, even its first write would not fit in an item as text.
 */
const isCompressed = ({ format, awaited }: Job) => format >= 2 || !!awaited;

export class JobTable extends Table<Job> implements JobStore {
  readonly lanes = new LaneIndex(this.items);
  readonly upgrade: UpgradeTable;
  readonly runTokens: Table<RunToken>;
  readonly outcomes: Table<OutcomeBlock>;
  readonly dependants: Table<Dependants>;
  readonly unmadeSteps: Table<UnmadeSteps>;
  readonly sweepCursors: Table<SweepCursor>;
  readonly #deleted: Items;
  readonly #parts: JobParts;
  readonly #keys: Table<IdempotencyRecord>;

  constructor(access: TableAccess, upgrade = new UpgradeTable(access)) {
    const parts = new JobParts(access, () => upgrade.isDone());
    super(access, { name: "job", schema: job, attributes: jobIndexKeys, isCompressed, parts });
    this.upgrade = upgrade;
    this.#parts = parts;
    this.runTokens = new Table(access, {
      name: "token",
      schema: runToken,
      attributes: ({ expiresAt }) => ({ expiresAt }),
      isCompressed: () => true,
    });
    this.outcomes = new Table(access, { name: "outcomes", schema: outcomeBlock, isCompressed: () => true });
    this.dependants = new Table(access, { name: "dependants", schema: dependants, isCompressed: () => true });
    this.unmadeSteps = new Table(access, {
      name: "steps",
      schema: unmadeSteps,
      attributes: ({ expiresAt }) => ({ expiresAt }),
      isCompressed: () => true,
    });
    this.sweepCursors = new Table(access, { name: "cursor", schema: sweepCursor });
    this.#deleted = new Items(access, "deleted");
    this.#keys = new Table(access, {
      name: "claim",
      schema: idempotencyRecord,
      attributes: ({ expiresAt }) => ({ expiresAt }),
    });
  }

  async useIdempotencyKey(key: string, wanted: IdempotencyRecord): Promise<IdempotencyRecord> {
    if (await this.#keys.create(key, wanted)) return wanted;
    const first = (await this.#keys.get(key)) ?? wanted;
    // DynamoDB goes on returning an item that has expired, and a deletion leaves no note for such a key.
    const hasExpired = first.expiresAt <= epochSeconds(this.clock.now());
    if (!hasExpired && !(await this.wasDeleted(first.jobId))) return first;
    // A host never runs an attempt's id twice, so the job cannot be made again under its old id.
    const replace = (latest: IdempotencyRecord) => (latest.jobId === first.jobId ? wanted : latest);
    // DynamoDB may delete the expired record just now.
    return (await this.#keys.update(key, replace, first)) ?? this.useIdempotencyKey(key, wanted);
  }

  findIdempotencyKey(key: string): Promise<IdempotencyRecord | undefined> {
    return this.#keys.get(key);
  }

  async noteDeleted(id: string, expiresAt: number): Promise<void> {
    await this.#deleted.create(id, { record: JSON.stringify({ format: 2 }), attributes: { expiresAt } });
  }

  async wasDeleted(id: string): Promise<boolean> {
    return (await this.#deleted.read(id)) !== undefined;
  }

  listed(list: SweptList, range: Range): Promise<IndexEntry[]> {
    return list === "submitted"
      ? this.items.query({ index: "byKind", partition: "job", ...range })
      : this.items.query({ index: "byLane", partition: list, ...range });
  }

  placedChildren(parent: Job): Promise<string[]> {
    return this.#idsIn("placed", `${priorityKey(parent)}#${parent.id}_`);
  }

  waitingChildren(parent: Job): Promise<string[]> {
    return this.#idsIn("waiting", `${parent.id}_`);
  }

  async #idsIn(partition: Partition, prefix: string): Promise<string[]> {
    const entries = await this.items.query({
      index: "byLane",
      partition,
      prefix,
      limit: Number.POSITIVE_INFINITY,
    });
    return entries.map(({ id }) => id);
  }

  async deleteFinished(id: string, beforeDeleting?: (owed: OwedByJob) => Promise<unknown>): Promise<OwedByJob> {
    const text = await this.items.read(id);
    const item = text ? jobItem.parse(JSON.parse(text)) : undefined;
    if (!item?.verdict) return {};
    const owed = {
      owesEvent: job.shape.followUp.parse(item.followUp)?.owed.includes("event"),
      source: (item.progress ?? item.pipeline)?.source,
    };
    await beforeDeleting?.(owed);
    if (await this.upgrade.isDone({ readsAgain: true })) {
      await this.#parts.deleteForGood(id, item, () => this.deleteForGood(id, item.revision));
    } else {
      // No job has parts yet, and the functions of format 1 cannot read a tombstone.
      await this.delete(id, item);
    }
    return owed;
  }

  unfinished(partition: Partition, limit: number, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byLane", partition, limit, after });
  }

  newestFirst(limit: number, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "job", limit, after, descending: true });
  }

  withIdPrefix(prefix: string, limit: number): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "job", limit, prefix, descending: true });
  }

  newestNamed(name: string, limit: number, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byName", partition: name, limit, after, descending: true });
  }
}
