// How long to pause before each further try at a transfer.
import { ConnectionBroken, StoreBusy } from "../../transfer/http.ts";
import { timing } from "../timing.ts";

export class RetryPauses {
  readonly #pausesMs: readonly number[];
  #failures = 0;
  #refusals = 0;
  #breaks = 0;

  constructor(pausesMs: readonly number[]) {
    this.#pausesMs = pausesMs;
  }

  /** Returns nothing once the tries are used up. Trouble that should pass uses up none, and has its own far longer bounds. */
  after(error: unknown): number | undefined {
    const { triesIfBusy, triesIfBroken } = timing.troubledStore;
    if (error instanceof StoreBusy) return backoffMs(this.#refusals++, triesIfBusy);
    if (error instanceof ConnectionBroken) return backoffMs(this.#breaks++, triesIfBroken);
    return this.#pausesMs[this.#failures++];
  }
}

/** The pause is random, so that the hosts which were refused together do not come back together. */
function backoffMs(pausesSoFar: number, mostPauses: number): number | undefined {
  const { firstMs, longestMs } = timing.troubledStore;
  return pausesSoFar < mostPauses ? Math.random() * Math.min(firstMs * 2 ** pausesSoFar, longestMs) : undefined;
}
