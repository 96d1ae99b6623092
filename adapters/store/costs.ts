import { encodeTime } from "ulid";
import type { CostStore, IndexEntry, Range } from "../../control/ports/store.ts";
import { type ChargeRecord, chargeRecord } from "../../core/cost/charge.ts";
import { type ChargeBatch, chargeBatch, NO_BATCH, type Totals, totals } from "../../core/cost/totals.ts";
import { CHARGES } from "../../core/stack/table.ts";
import { Items, type TableAccess } from "./items.ts";
import { Table } from "./table.ts";

const ONLY = "charges";

const chargeKeys = ({ id, charge, expiresAt = 0 }: ChargeRecord): Record<string, string | number> =>
  charge ? { lane: CHARGES, rank: encodeTime(Math.floor(charge.to)) + id } : { expiresAt };

export class CostTables implements CostStore {
  readonly charges: Table<ChargeRecord>;
  readonly totals: Table<Totals>;
  readonly #chargeItems: Items;
  readonly #batch: Table<ChargeBatch>;

  constructor(access: TableAccess) {
    this.charges = new Table(access, { name: "charge", schema: chargeRecord, attributes: chargeKeys });
    this.totals = new Table(access, { name: "totals", schema: totals, isCompressed: () => true });
    this.#chargeItems = new Items(access, "charge");
    this.#batch = new Table(access, { name: "batch", schema: chargeBatch, isCompressed: () => true });
  }

  uncounted(range: Range): Promise<IndexEntry[]> {
    return this.#chargeItems.query({ index: "byLane", partition: CHARGES, ...range });
  }

  async batch(): Promise<ChargeBatch> {
    return (await this.#batch.get(ONLY)) ?? NO_BATCH;
  }

  changeBatch(how: (before: ChargeBatch) => ChargeBatch): Promise<ChargeBatch> {
    return this.#batch.upsert(ONLY, NO_BATCH, how);
  }
}
