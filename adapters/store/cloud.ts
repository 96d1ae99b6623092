import type { CloudStore } from "../../control/ports/store.ts";
import { type CloudFleet, cloudFleet } from "../../core/capacity/fleet.ts";
import { emptyLedger, type Ledger, ledger } from "../../core/capacity/ledger.ts";
import { Table, type TableAccess } from "./table.ts";

const ONLY = "instances";

export class CloudTables implements CloudStore {
  readonly applied: Table<CloudFleet>;
  readonly #ledger: Table<Ledger>;
  readonly #declared: CloudFleet[];

  constructor(access: TableAccess, declared: CloudFleet[]) {
    this.applied = new Table(access, { name: "fleet", schema: cloudFleet, attributes: () => ({}) });
    this.#ledger = new Table(access, { name: "ledger", schema: ledger, attributes: () => ({}) });
    this.#declared = declared;
  }

  async ledger(): Promise<Ledger> {
    return (await this.#ledger.get(ONLY)) ?? emptyLedger();
  }

  async change(how: (before: Ledger) => Ledger): Promise<Ledger> {
    const after = await this.#ledger.update(ONLY, how);
    if (after) return after;
    await this.#ledger.create(ONLY, emptyLedger());
    return this.change(how);
  }

  async fleets({ fleetNames, isClosed }: Ledger): Promise<CloudFleet[]> {
    if (isClosed) return [];
    const applied = await this.applied.getAll(fleetNames);
    return [...this.#declared.filter(({ name }) => !applied.some((fleet) => fleet.name === name)), ...applied];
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
    if (!(await this.applied.delete(fleet.name, fleet))) return;
    await this.change((before) => ({ ...before, fleetNames: before.fleetNames.filter((name) => name !== fleet.name) }));
  }
}
