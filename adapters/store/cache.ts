import { LRUCache } from "lru-cache";

/** Enough for every job that one machine's control plane is running or about to place, and for every host. */
const RECORDS_KEPT = 1000;

/** The latest of each record, for a process that is the table's only writer. Records are never changed in place. */
export class RecordCache<T extends { revision: number }> {
  /** A record's absence is cached too, because every request reads the teams, and most users have none. */
  readonly #entries = new LRUCache<string, { record: T | undefined }>({ max: RECORDS_KEPT });
  /** Rises as each write begins and ends, so that a read which a write has overtaken is not kept. */
  #writes = 0;

  async read(id: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const known = this.#entries.get(id);
    if (known) return known.record;
    const before = this.#writes;
    const record = await load();
    if (before === this.#writes) this.#entries.set(id, { record });
    return record;
  }

  /** `record` is what the item will be if `write` gives true. */
  async write(id: string, record: T | undefined, write: () => Promise<boolean>): Promise<boolean> {
    this.#writes++;
    let isWritten = false;
    try {
      isWritten = await write();
      return isWritten;
    } finally {
      this.#writes++;
      const known = this.#entries.get(id)?.record;
      if (!isWritten || !record) this.#entries.delete(id);
      else if (!known || known.revision < record.revision) this.#entries.set(id, { record });
    }
  }
}
