// Counts what a run asks of AWS.

export class Meter {
  totals = {};
  /** The most that each measure has taken of its limit. */
  #peaks = new Map();

  use(measure, amount = 1) {
    this.totals[measure] = (this.totals[measure] ?? 0) + amount;
  }

  reach(measure, level, limit) {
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
