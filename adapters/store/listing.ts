import type { Listed } from "../../control/ports/store.ts";

/** The records that this process last listed, so that the next listing reads only those that have changed. */
export class Listing<T extends { revision: number }> {
  #records = new Map<string, T>();

  async refresh(listed: Listed[], read: (ids: string[]) => Promise<(T | undefined)[]>): Promise<T[]> {
    const isStale = ({ id, revision = Number.POSITIVE_INFINITY }: Listed) =>
      (this.#records.get(id)?.revision ?? -1) < revision;
    const stale = [...new Set(listed.filter(isStale).map(({ id }) => id))];
    const fresh = new Map((await read(stale)).map((record, index) => [stale[index], record]));
    const latest = new Map<string, T>();
    for (const { id } of listed) {
      const record = fresh.has(id) ? fresh.get(id) : this.#records.get(id);
      if (record) latest.set(id, record);
    }
    this.#records = latest;
    return [...latest.values()];
  }

  /** After a write of this process's: what the record now is, if that is known. */
  note(id: string, record: T | undefined): void {
    if (record && this.#records.has(id)) this.#records.set(id, record);
    else this.#records.delete(id);
  }
}
