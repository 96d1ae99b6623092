// A job is stored as up to three kinds of item, so that no item grows with the job's history, and no write pays for what
// it does not change:
//
//   job#ID               the job's state, its latest attempt, and a short spec. This is the only one that ever changes.
//   spec#ID              what was submitted, without a registry's password. An array's children share their parent's.
//   attempt#ID#NUMBER    an earlier attempt.
//
// A job in format 1 has everything in its first item. Each job is submitted in that form, so that one write accepts it,
// and its first change takes it to format 2. The same change migrates a job that an older release has stored.
//
// A short spec costs nothing in the job's own item, for as long as that item takes only one write unit. So the spec moves
// out only when the item outgrows that size.
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { inParallel } from "../../control/in-parallel.ts";
import { UnreadableRecord } from "../../control/ports/store.ts";
import { isArrayChild, isParent, type Job } from "../../core/job/job.ts";
import { recordLimits } from "../../core/limits.ts";
import { registryAuth, withoutPassword } from "../../core/spec/job-spec.ts";
import { jobIndexKeys } from "../../core/stack/table.ts";
import { KiB, MiB } from "../../core/units.ts";
import { compressed } from "./compression.ts";
import { Items, type TableAccess } from "./items.ts";
import type { Parts } from "./table.ts";

const CACHE_BYTES = 8 * MiB;
const WRITE_UNIT_BYTES = 1 * KiB;
/** Enough for an item's key and its revision, with their names. */
const KEY_BYTES = 64;

const mayBeRerun = z.looseObject({ source: z.string().optional() }).optional();

/** As much of a job's own item as it takes to find its parts, and to delete the job. */
export const jobItem = z.looseObject({
  format: z.literal([1, 2]),
  revision: z.number(),
  verdict: z.unknown(),
  parent: z.string().optional(),
  step: z.string().optional(),
  spec: z.looseObject({}).optional(),
  holdsSpec: z.boolean().optional(),
  progress: mayBeRerun,
  pipeline: mayBeRerun,
  attempts: z.array(z.unknown()),
  earlierAttempts: z.int().min(0).max(recordLimits.attempts).optional(),
  /** The login is stored here and not in the spec's item, so that the write that ends the job also erases it. */
  registryAuth: registryAuth.optional(),
});
type JobItem = z.infer<typeof jobItem>;

const partItem = z.object({ format: z.literal(2), part: z.looseObject({}) });

/** Items that are written once and never change, so that a process need read each only once. */
class PartItems {
  readonly #items: Items;
  readonly #cache = new LRUCache<string, string>({ maxSize: CACHE_BYTES, sizeCalculation: (text) => text.length });

  constructor(access: TableAccess, kind: string) {
    this.#items = new Items(access, kind);
  }

  async read(id: string): Promise<object | undefined> {
    const text = this.#cache.get(id) ?? (await this.#items.read(id));
    if (text === undefined) return undefined;
    const { part } = partItem.parse(JSON.parse(text));
    this.#cache.set(id, text);
    return part;
  }

  /** Writing a part again changes nothing. */
  async write(id: string, part: object): Promise<void> {
    if (this.#cache.has(id)) return;
    const record = JSON.stringify({ format: 2, part });
    if (await this.#items.create(id, { record })) this.#cache.set(id, record);
  }

  async deleteForGood(id: string): Promise<void> {
    this.#cache.delete(id);
    await this.#items.deleteForGood(id);
  }
}

const attemptKeys = (jobId: string, count: number) => Array.from({ length: count }, (_, n) => `${jobId}#${n + 1}`);

export class JobParts implements Parts<Job> {
  readonly #specs: PartItems;
  readonly #attempts: PartItems;
  readonly #longestPlainRecord: number;
  readonly #mayWriteFormat2: () => Promise<boolean>;

  constructor(access: TableAccess, mayWriteFormat2: () => Promise<boolean>) {
    this.#specs = new PartItems(access, "spec");
    this.#attempts = new PartItems(access, "attempt");
    this.#longestPlainRecord = access.longestPlainRecord ?? 0;
    this.#mayWriteFormat2 = mayWriteFormat2;
  }

  async join(id: string, document: unknown): Promise<unknown> {
    const { registryAuth, ...item } = jobItem.parse(document);
    if (item.format === 1) return document;
    const arrayId = isArrayChild(item) ? item.parent : undefined;
    const [spec, earlier] = await Promise.all([
      item.spec ?? this.#specs.read(arrayId ?? id),
      inParallel(attemptKeys(id, item.earlierAttempts ?? 0), (key) => this.#attempts.read(key)),
    ]);
    if (spec && !earlier.includes(undefined)) {
      const attempts = [...earlier, ...item.attempts];
      return {
        ...item,
        spec: { ...spec, ...(arrayId && { array: undefined }), ...(registryAuth && { registryAuth }) },
        attempts,
      };
    }
    // A finished job's parts are deleted before its own item is.
    if (item.verdict) return undefined;
    throw new UnreadableRecord("job", id, `${spec ? "one of its attempts" : "its spec"} is missing`);
  }

  async store(job: Job): Promise<Job> {
    // A parent is accepted only after the switch to format 2, of which this process may not have heard yet.
    if (job.format === 1 && !isParent(job) && !job.parent && !(await this.#mayWriteFormat2())) return job;
    const stored = job.earlierAttempts ?? 0;
    // Every attempt but the last is closed, and a closed attempt never changes.
    const unstored = job.attempts.slice(stored, -1);
    const after: Job = { ...job, format: 2, earlierAttempts: stored + unstored.length || undefined };
    const heldSpec = job.format === 1 || job.holdsSpec;
    // A parent's spec always moves out, because an array's children read it from `spec#ID`.
    const mayStay = heldSpec && !isParent(job) && this.#isSmall({ ...after, holdsSpec: true });
    await Promise.all([
      heldSpec && !mayStay && this.#specs.write(job.id, withoutPassword(job.spec)),
      inParallel(unstored, (attempt) => this.#attempts.write(`${job.id}#${attempt.number}`, attempt)),
    ]);
    return { ...after, holdsSpec: mayStay || undefined };
  }

  documentOf(job: Job): object {
    if (job.format === 1) return job;
    const { spec, attempts, ...state } = job;
    const registryAuth = job.verdict ? undefined : spec.registryAuth;
    const ownSpec = job.holdsSpec ? withoutPassword(spec) : undefined;
    return { ...state, spec: ownSpec, attempts: attempts.slice(job.earlierAttempts), registryAuth };
  }

  /** Whether a write of the job's item costs as little as any write can. */
  #isSmall(job: Job): boolean {
    const record = JSON.stringify(this.documentOf(job));
    if (record.length <= this.#longestPlainRecord) return true;
    const keyBytes = KEY_BYTES + Buffer.byteLength(JSON.stringify(jobIndexKeys(job)));
    return keyBytes + compressed(record).length <= WRITE_UNIT_BYTES;
  }

  /**
   * Deletes a job's parts, and its own item through `deleteItem`. A writer may have stored parts that the job's item does
   * not count, or be about to, so this deletes all that could exist.
   */
  async deleteForGood(id: string, item: JobItem, deleteItem: () => Promise<boolean>): Promise<void> {
    const { attempts, earlierAttempts = 0, holdsSpec } = item;
    if (!isArrayChild(item) && !holdsSpec) await this.#specs.deleteForGood(id);
    await inParallel(attemptKeys(id, earlierAttempts + attempts.length), (key) => this.#attempts.deleteForGood(key));
    // If another writer gets in first, a job that holds its spec is still whole, and may yet have to move the spec out.
    if ((await deleteItem()) && holdsSpec) await this.#specs.deleteForGood(id);
  }
}
