// Where the control plane keeps its records. Reads of one record are consistent. Reads of an index lag behind.

import * as z from "zod";
import type { OutcomeBlock } from "../../core/array/outcomes.ts";
import type { CloudFleet } from "../../core/capacity/fleet.ts";
import type { LauncherLease } from "../../core/capacity/launcher-lease.ts";
import type { Ledger } from "../../core/capacity/ledger.ts";
import type { ChargeRecord } from "../../core/cost/charge.ts";
import type { ChargeBatch, Totals } from "../../core/cost/totals.ts";
import type { Dependants } from "../../core/dependency/awaited.ts";
import type { Host } from "../../core/host/host.ts";
import type { Job } from "../../core/job/job.ts";
import type { RunToken } from "../../core/job/run-token.ts";
import type { UnmadeSteps } from "../../core/pipeline/progress.ts";
import type { Schedule } from "../../core/schedule/schedule.ts";
import type { Partition, SweptList } from "../../core/stack/table.ts";
import type { Upgrade } from "../../core/stack/upgrade.ts";
import type { AuditRecord } from "../../core/team/audit.ts";
import type { Spending } from "../../core/team/budget.ts";
import type { HoldList } from "../../core/team/holds.ts";
import type { Team } from "../../core/team/team.ts";

/** What an index says of a record. */
export interface Listed {
  id: string;
  /** Absent if the record is to be read in any case. */
  revision?: number;
}

export interface IndexEntry extends Listed {
  sortKey: string;
  /** Only the list of all jobs has these, and not for a job that release 0.1.0 wrote last. See core/job/digests.ts. */
  digests?: string;
}

/** A part of a list, among the entries whose sort keys are less than `below`. */
export interface Range {
  limit: number;
  below?: string;
  descending?: boolean;
}

/** A record that is damaged, or is in a format that this release does not know. Berth leaves it as it is. */
export class UnreadableRecord extends Error {
  override name = "UnreadableRecord";
  readonly id: string;

  constructor(kind: string, id: string, cause: string) {
    super(`The record of the ${kind} ${id} cannot be read: ${cause}`);
    this.id = id;
  }
}

/** A read of many records that has this leaves the unreadable ones out. Without it, the read throws. */
export type OnUnreadable = (error: UnreadableRecord) => void;

/** The records of one kind. Each write is conditional on the record's revision. */
export interface Records<T> {
  get(id: string): Promise<T | undefined>;
  /** Gives those of the records that exist. */
  getAll(ids: string[], onUnreadable?: OnUnreadable): Promise<T[]>;
  /**
   * Reads only the records that have changed since this process last listed them. The result can be as stale as the
   * index is, so it is fit only for decisions whose writes are conditional.
   */
  getListed(listed: Listed[], onUnreadable?: OnUnreadable): Promise<T[]>;
  /** Gives false if the record exists already, which may be the work of the SDK's own first try. */
  create(id: string, record: T): Promise<boolean>;
  /**
   * Applies `change` to the latest revision, and again if another writer got in first. `change` returns its argument
   * to write nothing, and must expect to meet its own result: a write can succeed and still be reported as failed.
   */
  update(id: string, change: (record: T) => T, known?: T): Promise<T | undefined>;
  /** Gives false if the record has changed since it was read. */
  delete(id: string, record: T): Promise<boolean>;
}

/** Records that start out `empty`, and are written only once there is something to put in them. */
export interface GrowingRecords<T> extends Records<T> {
  upsert(id: string, empty: T, change: (record: T) => T): Promise<T>;
}

/** Records that belong to a job, and are deleted with it. A writer that stalls until then cannot bring one back. */
export interface RecordsOfJob<T> extends Pick<Records<T>, "get" | "update"> {
  /** Like `GrowingRecords.upsert`, but it writes nothing if the record has been deleted. */
  upsertUnlessDeleted(id: string, empty: T, change: (record: T) => T): Promise<void>;
  deleteForGood(id: string): Promise<unknown>;
}

/** Ties an idempotency key to the job that it first made. */
export const idempotencyRecord = z.object({
  format: z.literal(1),
  revision: z.number(),
  jobId: z.string(),
  fingerprint: z.string(),
  /** In epoch seconds. */
  expiresAt: z.number(),
});
export type IdempotencyRecord = z.infer<typeof idempotencyRecord>;

/** The sort key at which the last sweep stopped, in a list that is too long for one sweep. */
export const sweepCursor = z.object({ format: z.literal(1), revision: z.number(), stoppedAt: z.string().optional() });
export type SweepCursor = z.infer<typeof sweepCursor>;

/** The first jobs of a lane, the oldest first. */
export interface LaneFront {
  lane: string;
  entries: IndexEntry[];
  hasMore: boolean;
}

export interface Lanes {
  /** Where there are more lanes than `batchSizes.lanes`, each call gives the next part of them. */
  fronts(depth: number): Promise<LaneFront[]>;
  front(lane: string, depth: number): Promise<LaneFront>;
}

export interface UpgradeStore {
  /** Whether jobs are written in format 2. A "no" is remembered for a short while, unless `readsAgain` is set. */
  isDone(options?: { readsAgain?: boolean }): Promise<boolean>;
  /** Changes the record of the upgrade, under the rules of `Records.update`, and gives whether it is now done. */
  change(how: (before: Upgrade) => Upgrade): Promise<boolean>;
}

/** What only a job's record tells of, and so has to be seen to before that record is deleted. */
export interface OwedByJob {
  /** The event of its ending is still to be published. */
  owesEvent?: boolean;
  /** The job whose failures this one ran again, and which may have been kept for its sake. */
  source?: string;
}

export interface JobStore extends Omit<Records<Job>, "delete"> {
  lanes: Lanes;
  upgrade: UpgradeStore;
  /**
   * Deletes a job that has its verdict, once `beforeDeleting` has succeeded. While that is only partly done, the job reads
   * as absent and is still listed. Once the upgrade is done, a stalled writer cannot create the job again.
   */
  deleteFinished(id: string, beforeDeleting?: (owed: OwedByJob) => Promise<unknown>): Promise<OwedByJob>;
  /** Leaves word of a deleted job, for as long as an idempotency key may still name it. `expiresAt` is in epoch seconds. */
  noteDeleted(id: string, expiresAt: number): Promise<void>;
  wasDeleted(id: string): Promise<boolean>;
  listed(list: SweptList, range: Range): Promise<IndexEntry[]>;
  /** By the name of their list. */
  sweepCursors: GrowingRecords<SweepCursor>;
  /** By `runTokenId`. */
  runTokens: GrowingRecords<RunToken>;
  outcomes: RecordsOfJob<OutcomeBlock>;
  /** By the id of the job that they depend on. */
  dependants: RecordsOfJob<Dependants>;
  /** By the id of their pipeline. */
  unmadeSteps: Records<UnmadeSteps>;
  /** The ids of a pipeline's steps that wait for other jobs, and of the children of those steps that do. */
  waitingChildren(parent: Job): Promise<string[]>;
  /** The ids of an array's children that have a host. */
  placedChildren(parent: Job): Promise<string[]>;
  findIdempotencyKey(key: string): Promise<IdempotencyRecord | undefined>;
  /**
   * Gives the first record that was stored under the key, or else `wanted`. A record is replaced once it has
   * expired, or its job has been deleted.
   */
  useIdempotencyKey(key: string, wanted: IdempotencyRecord): Promise<IdempotencyRecord>;
  /** Jobs of a higher priority come first. */
  unfinished(partition: Partition, limit: number, after?: string): Promise<IndexEntry[]>;
  newestFirst(limit: number, after?: string): Promise<IndexEntry[]>;
  withIdPrefix(prefix: string, limit: number): Promise<IndexEntry[]>;
  newestNamed(name: string, limit: number, after?: string): Promise<IndexEntry[]>;
}

export interface ScheduleStore extends Records<Schedule> {
  names(limit: number, after?: string): Promise<string[]>;
  /** The entries that are due to be checked by `time`. */
  dueBy(time: number, limit: number): Promise<IndexEntry[]>;
}

export interface HostStore extends Records<Host> {
  entries(limit?: number, after?: string): Promise<IndexEntry[]>;
  names(limit?: number, after?: string): Promise<string[]>;
  all(): Promise<Host[]>;
  /** Notes hosts that have just been applied, since the index may not show them for a while. */
  noteNew(names: string[]): Promise<void>;
  newNames(): Promise<string[]>;
}

/** Cloud fleets, and the ledger of their instances. */
export interface CloudStore {
  /** The fleets that users have applied. Each takes the place of the stack's own fleet of the same name. */
  applied: Records<CloudFleet>;
  ledger(): Promise<Ledger>;
  /** Changes the ledger, under the rules of `Records.update`. */
  change(how: (before: Ledger) => Ledger): Promise<Ledger>;
  changeLease(how: (before: LauncherLease) => LauncherLease): Promise<LauncherLease>;
  /** An applied fleet that cannot be read is left out, and so is the stack's own fleet of the same name. */
  fleets(ledger: Ledger, onUnreadable: OnUnreadable): Promise<CloudFleet[]>;
  apply(fleet: CloudFleet): Promise<void>;
  remove(fleet: CloudFleet): Promise<void>;
}

export interface TeamStore {
  all(): Promise<Team[]>;
  /** Changes the list of teams, under the rules of `Records.update`. */
  change(how: (before: Team[]) => Team[]): Promise<void>;
  /** Both are by a team's name. */
  holds: GrowingRecords<HoldList>;
  spending: GrowingRecords<Spending>;
}

export interface CostStore {
  charges: Records<ChargeRecord>;
  /** The charges that are still to be added to the totals. */
  uncounted(range: Range): Promise<IndexEntry[]>;
  batch(): Promise<ChargeBatch>;
  /** Changes the record of the batch, under the rules of `Records.update`. */
  changeBatch(how: (before: ChargeBatch) => ChargeBatch): Promise<ChargeBatch>;
  totals: GrowingRecords<Totals>;
}

export interface AuditStore extends Records<AuditRecord> {
  newestFirst(limit: number, after?: string): Promise<IndexEntry[]>;
}
