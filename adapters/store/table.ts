// The records of one kind: parsed when they are read, and changed by writes that are conditional on their revision.

import * as z from "zod";
import { inParallel } from "../../control/in-parallel.ts";
import { type Listed, type OnUnreadable, type Records, UnreadableRecord } from "../../control/ports/store.ts";
import type { Clock } from "../../core/clock.ts";
import { describeProblem } from "../../core/spec/problems.ts";
import { RecordCache } from "./cache.ts";
import { type Item, Items, type TableAccess } from "./items.ts";
import { Listing } from "./listing.ts";
import { ParsedRecords } from "./parsed-records.ts";
import { restoreUnknownFields } from "./unknown-fields.ts";

/** How one kind of record is stored. */
export interface Kind<T> {
  name: string;
  schema: z.ZodType<T>;
  /** The item's index keys and expiry. */
  attributes?(record: T): Record<string, string | number>;
  isCompressed?(record: T): boolean | Promise<boolean>;
  /** Present if parts of the record are kept in items of their own. */
  parts?: Parts<T>;
}

export interface Parts<T> {
  /** Gives the whole of a record, from what its own item holds. It gives nothing if the record is being deleted. */
  join(id: string, document: unknown): Promise<unknown>;
  /** Stores the parts that are still to be stored, and gives a record that says so. */
  store(record: T): Promise<T>;
  /** What the record's own item is to hold. */
  documentOf(record: T): object;
}

/** Writers of one record take turns by luck, and each round has a winner, so this many losses mean real trouble. */
const WRITE_TRIES = 25;

export class Table<T extends { revision: number }> implements Records<T> {
  protected readonly items: Items;
  protected readonly clock: Clock;
  readonly #kind: Kind<T>;
  readonly #cache: RecordCache<T> | undefined;
  readonly #parsed: ParsedRecords<T> | undefined;
  readonly #listing = new Listing<T>();

  constructor(access: TableAccess, kind: Kind<T>) {
    this.items = new Items(access, kind.name);
    this.#cache = access.isOnlyWriter ? new RecordCache() : undefined;
    this.#parsed = access.isOnlyWriter ? undefined : new ParsedRecords();
    this.clock = access.clock;
    this.#kind = kind;
  }

  get(id: string): Promise<T | undefined> {
    const load = async () => this.#parse(id, await this.items.read(id));
    return this.#cache?.read(id, load) ?? load();
  }

  async getAll(ids: string[], onUnreadable?: OnUnreadable): Promise<T[]> {
    return (await this.#getEach([...new Set(ids)], onUnreadable)).filter((found) => found !== undefined);
  }

  getListed(listed: Listed[], onUnreadable?: OnUnreadable): Promise<T[]> {
    return this.#listing.refresh(listed, (ids) => this.#getEach(ids, onUnreadable));
  }

  create(id: string, record: T): Promise<boolean> {
    return this.#write(id, record, async () => this.items.create(id, await this.#itemOf(record)));
  }

  async update(id: string, change: (record: T) => T, known?: T): Promise<T | undefined> {
    let before = known ?? (await this.get(id));
    for (let tries = 0; tries < WRITE_TRIES; tries++) {
      if (!before) return undefined;
      const { revision } = before;
      const changed = change(before);
      if (changed === before) return before;
      const after = { ...((await this.#kind.parts?.store(changed)) ?? changed), revision: revision + 1 };
      const item = await this.#itemOf(after);
      if (await this.#write(id, after, () => this.items.replace(id, item, revision))) {
        this.#parsed?.keep(id, item.record, after);
        return after;
      }
      await this.clock.sleep(Math.random() * Math.min(2 ** tries, 200));
      const stored = await this.items.read(id);
      // The SDK repeats a write whose reply is lost, and the repeat then fails on the write's own success.
      if (stored === item.record) return after;
      before = await this.#parse(id, stored);
    }
    throw new Error(`${this.#kind.name} ${id} changed under each of ${WRITE_TRIES} writes.`);
  }

  async upsert(id: string, empty: T, change: (record: T) => T): Promise<T> {
    const after = await this.update(id, change);
    if (after) return after;
    await this.create(id, empty);
    return this.upsert(id, empty, change);
  }

  async upsertUnlessDeleted(id: string, empty: T, change: (record: T) => T): Promise<void> {
    if (await this.update(id, change)) return;
    await this.create(id, empty);
    await this.update(id, change);
  }

  delete(id: string, { revision }: Pick<T, "revision">): Promise<boolean> {
    return this.#write(id, undefined, () => this.items.delete(id, revision));
  }

  /** With no `revision`, it deletes whatever is there. */
  deleteForGood(id: string, revision?: number): Promise<boolean> {
    return this.#write(id, undefined, () => this.items.deleteForGood(id, revision));
  }

  #getEach(ids: string[], onUnreadable?: OnUnreadable): Promise<(T | undefined)[]> {
    const skipIfUnreadable = (error: unknown): undefined => {
      if (!onUnreadable || !(error instanceof UnreadableRecord)) throw error;
      onUnreadable(error);
    };
    return inParallel(ids, (id) => this.get(id).catch(skipIfUnreadable));
  }

  async #parse(id: string, text: string | undefined): Promise<T | undefined> {
    if (text === undefined) return undefined;
    const known = this.#parsed?.find(id, text);
    if (known) return known;
    const { name, schema, parts } = this.#kind;
    try {
      const document = parts ? await parts.join(id, JSON.parse(text)) : JSON.parse(text);
      if (document === undefined) return undefined;
      const record = schema.parse(document);
      restoreUnknownFields(record, document);
      this.#parsed?.keep(id, text, record);
      return record;
    } catch (error) {
      // The JSON parser's own message quotes the text, which may hold a secret.
      if (error instanceof SyntaxError) throw new UnreadableRecord(name, id, "it is not JSON");
      const [issue] = error instanceof z.ZodError ? error.issues : [];
      if (!issue) throw error;
      throw new UnreadableRecord(name, id, describeProblem({ path: issue.path.map(String), message: issue.message }));
    }
  }

  async #write(id: string, record: T | undefined, write: () => Promise<boolean>): Promise<boolean> {
    let isWritten = false;
    try {
      isWritten = await (this.#cache?.write(id, record, write) ?? write());
      return isWritten;
    } finally {
      this.#listing.note(id, isWritten ? record : undefined);
    }
  }

  async #itemOf(record: T): Promise<Item> {
    const { attributes, isCompressed, parts } = this.#kind;
    return {
      record: JSON.stringify(parts?.documentOf(record) ?? record),
      isCompressed: await isCompressed?.(record),
      attributes: { ...attributes?.(record), revision: record.revision },
    };
  }
}
