import type { HostStore, IndexEntry } from "../../control/ports/store.ts";
import { type Host, host } from "../../core/host/host.ts";
import { hostKeys } from "../../core/stack/table.ts";
import { Table, type TableAccess } from "./table.ts";

export class HostTable extends Table<Host> implements HostStore {
  constructor(access: TableAccess) {
    super(access, { name: "host", schema: host, attributes: hostKeys });
  }

  entries(limit = Number.POSITIVE_INFINITY, after?: string): Promise<IndexEntry[]> {
    return this.query({ index: "byKind", partition: "host", limit, after });
  }

  async names(limit?: number, after?: string): Promise<string[]> {
    return (await this.entries(limit, after)).map(({ id }) => id);
  }

  async all(): Promise<Host[]> {
    return this.getAll(await this.names());
  }
}
