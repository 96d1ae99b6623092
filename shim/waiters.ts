// The calls that wait for news: an order for its attempt to get further, and a sync for anything that it has to report.
import type { Clock } from "../core/clock.ts";

export class Waiters {
  readonly #clock: Clock;
  readonly #checks = new Set<() => void>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves as soon as some news has made `holds` true, or else after `ms`. */
  async until(holds: () => boolean, ms: number): Promise<void> {
    if (ms <= 0 || holds()) return;
    const met = new AbortController();
    const check = () => holds() && met.abort("met");
    this.#checks.add(check);
    await this.#clock.sleep(ms, met.signal);
    this.#checks.delete(check);
  }

  /** The checks run after the caller has returned, because the caller has yet to put its news into a report. */
  checkAll(): void {
    queueMicrotask(() => {
      for (const check of this.#checks) check();
    });
  }
}
