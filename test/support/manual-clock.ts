import { setImmediate as nextTurn } from "node:timers/promises";

/** Time that moves only when a test moves it. */
export class ManualClock {
  time = 0;
  #sleepers = new Set();

  now() {
    return this.time;
  }

  sleep(ms, signal) {
    return new Promise((wake) => {
      if (signal?.aborted) return wake();
      const sleeper = { until: this.time + ms, wake };
      this.#sleepers.add(sleeper);
      signal?.addEventListener("abort", () => this.#sleepers.delete(sleeper) && wake());
    });
  }

  async advance(ms) {
    const target = this.time + ms;
    for (;;) {
      await nextTurn();
      const [next] = [...this.#sleepers].filter(({ until }) => until <= target).sort((a, b) => a.until - b.until);
      this.time = next ? Math.max(this.time, next.until) : target;
      if (!next) return;
      this.#sleepers.delete(next);
      next.wake();
    }
  }
}
