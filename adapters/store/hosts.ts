import * as z from "zod";
import type { HostStore, IndexEntry } from "../../control/ports/store.ts";
import { type Host, host } from "../../core/host/host.ts";
import { inputLimits, timeouts } from "../../core/limits.ts";
import { hostKeys } from "../../core/stack/table.ts";
import type { TableAccess } from "./items.ts";
import { Table } from "./table.ts";
import { UpgradeTable } from "./upgrade.ts";

/** The hosts that were applied last, the newest at the end, and when the last of them was. */
const newHosts = z.object({ format: z.literal(1), revision: z.number(), names: z.array(z.string()), at: z.number() });
type NewHosts = z.infer<typeof newHosts>;

const ONLY = "hosts";
const NO_NEW_HOSTS: NewHosts = { format: 1, revision: 0, names: [], at: 0 };

export class HostTable extends Table<Host> implements HostStore {
  readonly #newHosts: Table<NewHosts>;
  readonly #clock: TableAccess["clock"];

  constructor(access: TableAccess, upgrade = new UpgradeTable(access)) {
    // A host is written twice for each job, so its size matters. The functions of format 1 read only text.
    super(access, { name: "host", schema: host, attributes: hostKeys, isCompressed: () => upgrade.isDone() });
    this.#newHosts = new Table(access, { name: "new", schema: newHosts });
    this.#clock = access.clock;
  }

  entries(limit = Number.POSITIVE_INFINITY, after?: string): Promise<IndexEntry[]> {
    return this.items.query({ index: "byKind", partition: "host", limit, after });
  }

  async names(limit?: number, after?: string): Promise<string[]> {
    return (await this.entries(limit, after)).map(({ id }) => id);
  }

  async all(): Promise<Host[]> {
    const [indexed, applied] = await Promise.all([this.names(), this.newNames()]);
    return this.getAll([...indexed, ...applied]);
  }

  async noteNew(added: string[]): Promise<void> {
    await this.#newHosts.upsert(ONLY, NO_NEW_HOSTS, (before) => {
      const names = [...this.#stillNew(before).filter((name) => !added.includes(name)), ...added];
      return { ...before, names: names.slice(-inputLimits.fleetHosts), at: this.#clock.now() };
    });
  }

  async newNames(): Promise<string[]> {
    return this.#stillNew((await this.#newHosts.get(ONLY)) ?? NO_NEW_HOSTS);
  }

  #stillNew({ names, at }: NewHosts): string[] {
    return this.#clock.now() - at < timeouts.indexLagMs ? names : [];
  }
}
