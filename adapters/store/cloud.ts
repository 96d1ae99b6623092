import type { CloudStore, OnUnreadable } from "../../control/ports/store.ts";
import { type CloudFleet, cloudFleet } from "../../core/capacity/fleet.ts";
import { FREE_LEASE, type LauncherLease, launcherLease } from "../../core/capacity/launcher-lease.ts";
import { emptyLedger, type Ledger, ledger } from "../../core/capacity/ledger.ts";
import type { TableAccess } from "./items.ts";
import { Table } from "./table.ts";

const ONLY = "instances";

export class CloudTables implements CloudStore {
  readonly applied: Table<CloudFleet>;
  readonly #ledger: Table<Ledger>;
  readonly #lease: Table<LauncherLease>;
  readonly #declared: CloudFleet[];

  constructor(access: TableAccess, declared: CloudFleet[]) {
    this.applied = new Table(access, { name: "fleet", schema: cloudFleet });
    this.#ledger = new Table(access, { name: "ledger", schema: ledger });
    this.#lease = new Table(access, { name: "lease", schema: launcherLease });
    this.#declared = declared;
  }

  async ledger(): Promise<Ledger> {
    return (await this.#ledger.get(ONLY)) ?? emptyLedger();
  }

  change(how: (before: Ledger) => Ledger): Promise<Ledger> {
    return this.#ledger.upsert(ONLY, emptyLedger(), how);
  }

  changeLease(how: (before: LauncherLease) => LauncherLease): Promise<LauncherLease> {
    return this.#lease.upsert(ONLY, FREE_LEASE, how);
  }

  async fleets({ fleetNames, isClosed }: Ledger, onUnreadable: OnUnreadable): Promise<CloudFleet[]> {
    if (isClosed) return [];
    const unreadable: string[] = [];
    const applied = await this.applied.getAll(fleetNames, (error) => {
      onUnreadable(error);
      unreadable.push(error.id);
    });
    const replaced = [...applied.map(({ name }) => name), ...unreadable];
    return [...this.#declared.filter(({ name }) => !replaced.includes(name)), ...applied];
  }

  async apply(fleet: CloudFleet): Promise<void> {
    const { name } = fleet;
    await this.change((before) =>
      before.fleetNames.includes(name) ? before : { ...before, fleetNames: [...before.fleetNames, name] },
    );
    if (!(await this.applied.create(name, fleet)))
      await this.applied.update(name, ({ revision }) => ({ ...fleet, revision }));
  }

  async remove(fleet: CloudFleet): Promise<void> {
    // If its reply is lost, a deletion that was made is reported as failed.
    if (!(await this.applied.delete(fleet.name, fleet)) && (await this.applied.get(fleet.name))) return;
    await this.change((before) => ({ ...before, fleetNames: before.fleetNames.filter((name) => name !== fleet.name) }));
  }
}
