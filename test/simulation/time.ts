import { setImmediate as nextTurn } from "node:timers/promises";
import TinyQueue from "tinyqueue";

export const START = Date.parse("2030-01-01");
export const never = () => new Promise(() => {});

/** Node settles every promise between two immediates, so many can share one turn of its event loop, which is costly. */
const WAKES_IN_A_TURN = 200;

/** Nothing in a run waits for anything but this clock, so the order of all events follows from their times. */
export class VirtualTime {
  #now = START;
  #sleepers = new TinyQueue([], (a, b) => a.at - b.at || a.order - b.order);
  #count = 0;

  now() {
    return this.#now;
  }

  sleep(ms, signal) {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const sleeper = { at: this.#now + Math.max(0, Math.ceil(ms)), order: this.#count++, isAwake: false };
      sleeper.wake = () => {
        sleeper.isAwake = true;
        signal?.removeEventListener("abort", sleeper.wake);
        resolve();
      };
      signal?.addEventListener("abort", sleeper.wake);
      if (Number.isFinite(ms)) this.#sleepers.push(sleeper);
    });
  }

  /** The clock of a process, whose sleeps never end once it is dead. */
  of(isDead) {
    return {
      now: () => this.#now,
      sleep: (ms, signal) => this.sleep(ms, signal).then(() => (isDead() ? never() : undefined)),
    };
  }

  async runUntil(isOver) {
    let hasEnded = false;
    const wakeNext = () => {
      while (this.#sleepers.peek()?.isAwake) this.#sleepers.pop();
      hasEnded ||= isOver() || this.#sleepers.length === 0;
      if (hasEnded) return;
      const sleeper = this.#sleepers.pop();
      this.#now = sleeper.at;
      sleeper.wake();
    };
    while (!hasEnded) {
      for (let count = 0; count < WAKES_IN_A_TURN; count++) setImmediate(wakeNext);
      await nextTurn();
    }
  }
}
