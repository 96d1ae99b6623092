import { LRUCache } from "lru-cache";

/** Enough for every job that one machine's control plane is running or about to place, and for every host. */
const RECORDS_KEPT = 1000;

/** The latest of each record, for a process that is the table's only writer. Records are never changed in place. */
export class RecordCache<T extends { revision: number }> {
  readonly #records = new LRUCache<string, T>({ max: RECORDS_KEPT });
  /** Rises as each write begins and ends, so that a read which a write has overtaken is not kept. */
  #writes = 0;

  async read(id: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const known = this.#records.get(id);
    if (known) return known;
    const before = this.#writes;
    const loaded = await load();
    if (loaded && before === this.#writes) this.#records.set(id, loaded);
    return loaded;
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
      const known = this.#records.get(id);
      if (!isWritten || !record) this.#records.delete(id);
      else if (!known || known.revision < record.revision) this.#records.set(id, record);
    }
  }
}
