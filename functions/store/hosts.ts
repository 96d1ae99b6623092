import { type Host, host } from "../../core/host.ts";
import { hostKeys } from "../../core/table.ts";
import { inParallel } from "../in-parallel.ts";
import { Table, type TableAccess } from "./table.ts";

export class HostStore extends Table<Host> {
  constructor(access: TableAccess) {
    super(access, { name: "host", schema: host, attributes: hostKeys });
  }

  async names(): Promise<string[]> {
    const entries = await this.query({ index: "byKind", partition: "host", limit: Number.POSITIVE_INFINITY });
    return entries.map(({ id }) => id);
  }

  async all(): Promise<Host[]> {
    return (await inParallel(await this.names(), (name) => this.get(name))).filter((found) => found !== undefined);
  }
}
