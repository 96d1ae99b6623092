import type { UpgradeStore } from "../../control/ports/store.ts";
import { NOT_UPGRADED, type Upgrade, upgrade } from "../../core/stack/upgrade.ts";
import { SECOND } from "../../core/units.ts";
import type { TableAccess } from "./items.ts";
import { Table } from "./table.ts";

const ONLY = "table";

/** How long a process goes on writing format 1 before it asks again. Every reader takes both formats. */
const ASK_AGAIN_MS = 30 * SECOND;

export class UpgradeTable implements UpgradeStore {
  readonly #table: Table<Upgrade>;
  readonly #clock: TableAccess["clock"];
  #isDone = false;
  #askedAt = Number.NEGATIVE_INFINITY;

  constructor(access: TableAccess) {
    this.#table = new Table(access, { name: "upgrade", schema: upgrade });
    this.#clock = access.clock;
  }

  async isDone({ readsAgain = false } = {}): Promise<boolean> {
    const isRecent = !readsAgain && this.#clock.now() - this.#askedAt < ASK_AGAIN_MS;
    if (this.#isDone || isRecent) return this.#isDone;
    return this.#note(await this.#table.get(ONLY));
  }

  async change(how: (before: Upgrade) => Upgrade): Promise<boolean> {
    return this.#note(await this.#table.upsert(ONLY, NOT_UPGRADED, how));
  }

  #note(record: Upgrade | undefined): boolean {
    this.#askedAt = this.#clock.now();
    this.#isDone ||= (record?.jobFormat ?? 1) >= 2;
    return this.#isDone;
  }
}
