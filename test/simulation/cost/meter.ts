// Counts what a run asks of AWS, and holds it against AWS's default limits in us-east-1.
import { KiB, SECOND } from "../../core/units.ts";

/** Token buckets: how much may come at once, and how much a second. */
const RATE_LIMITS = {
  // What a new on-demand table takes, and each of its indexes. That doubles with each peak, up to 40,000.
  "DynamoDB read units": [12_000, 12_000],
  "DynamoDB write units": [4000, 4000],
  "read units of one key": [3000, 3000],
  "write units of one key": [1000, 1000],
  "SendMessage, FIFO": [300, 300],
  StartExecution: [1300, 300],
  SendTaskSuccess: [3000, 500],
  transitions: [5000, 1500],
  // The stack's own throttle.
  doorbells: [200, 500],
  RunInstances: [5, 2],
  TerminateInstances: [100, 5],
  DescribeInstances: [100, 20],
};

const LEVEL_LIMITS = { "item bytes": 400 * KiB, "Lambda executions": 1000, "history events": 25_000 };

export class Meter {
  totals = {};
  busiestSecond = {};
  /** The most that each measure has taken of its limit. */
  #peaks = new Map();
  #buckets = new Map();

  constructor(clock) {
    this.clock = clock;
  }

  /** A limit holds for each `key` by itself. */
  use(measure, amount = 1, key = "") {
    this.totals[measure] = (this.totals[measure] ?? 0) + amount;
    const [burst, perSecond] = RATE_LIMITS[measure] ?? [];
    if (!burst) return;
    const now = this.clock.now();
    const { level = 0, at = now, inSecond = 0 } = this.#buckets.get(measure + key) ?? {};
    const bucket = {
      level: Math.max(0, level - ((now - at) / SECOND) * perSecond) + amount,
      at: now,
      inSecond: amount + (Math.floor(at / SECOND) === Math.floor(now / SECOND) ? inSecond : 0),
    };
    this.busiestSecond[measure] = Math.max(this.busiestSecond[measure] ?? 0, bucket.inSecond);
    this.#buckets.set(measure + key, bucket);
    this.reach(measure, bucket.level, burst);
  }

  call(api, amount = 1) {
    this.use("calls", amount);
    this.use(api, amount);
  }

  reach(measure, level, limit = LEVEL_LIMITS[measure]) {
    if (level > (this.#peaks.get(measure)?.peak ?? 0)) this.#peaks.set(measure, { measure, peak: level, limit });
  }

  get peaks() {
    return [...this.#peaks.values()];
  }

  /** What is used while `work` runs. */
  async during(work) {
    const before = { ...this.totals };
    await work();
    const used = Object.entries(this.totals).map(([measure, total]) => [measure, total - (before[measure] ?? 0)]);
    return Object.fromEntries(used.filter(([, amount]) => amount > 0));
  }
}
