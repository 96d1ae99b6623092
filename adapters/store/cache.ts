/** Enough for every unfinished job and every host of one machine's control plane. */
const RECORDS_KEPT = 2000;

/** The latest of each record, for a process that is the table's only writer. Records are never changed in place. */
export class RecordCache<T extends { revision: number }> {
  readonly #records = new Map<string, T>();
  /** Rises as each write begins and ends, so that a read which a write has overtaken is not kept. */
  #writes = 0;

  async read(id: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const known = this.#records.get(id);
    if (known) return known;
    const before = this.#writes;
    const loaded = await load();
    if (loaded && before === this.#writes) this.#keep(id, loaded);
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
      else if (!known || known.revision < record.revision) this.#keep(id, record);
    }
  }

  #keep(id: string, record: T): void {
    this.#records.delete(id);
    this.#records.set(id, record);
    const [oldest] = this.#records.keys();
    if (oldest !== undefined && this.#records.size > RECORDS_KEPT) this.#records.delete(oldest);
  }
}
