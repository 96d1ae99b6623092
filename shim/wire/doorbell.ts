// Asks the control plane to come and sync. It carries no news, and a ring that is lost costs only time.
import type { Clock } from "../../core/clock.ts";
import type { ShimSettings } from "../../core/ssh.ts";
import type { News } from "../attempt/journal.ts";
import { timing } from "../timing.ts";

export class Doorbell {
  readonly #address: NonNullable<ShimSettings["doorbell"]>;
  readonly #clock: Clock;
  #pending: { at: number; cancel: AbortController } | undefined;
  #rangAt = Number.NEGATIVE_INFINITY;

  constructor(address: NonNullable<ShimSettings["doorbell"]>, clock: Clock) {
    this.#address = address;
    this.#clock = clock;
  }

  /** Each ring costs a check of the host, so they are spaced out: further apart for output alone. */
  ring(about: News): void {
    if (about === "unread output") return;
    const at = Math.max(this.#clock.now(), this.#rangAt + timing.doorbellMs[about]);
    if (this.#pending && this.#pending.at <= at) return;
    this.#pending?.cancel.abort();
    this.#pending = { at, cancel: new AbortController() };
    void this.#ringAt(at, this.#pending.cancel.signal);
  }

  async #ringAt(at: number, cancelled: AbortSignal): Promise<void> {
    await this.#clock.sleep(at - this.#clock.now(), cancelled);
    if (cancelled.aborted) return;
    this.#pending = undefined;
    this.#rangAt = this.#clock.now();
    const { url, token } = this.#address;
    const request = {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(timing.doorbellMs.answer),
    };
    await fetch(url, request).then(
      (answer) => answer.body?.cancel(),
      () => {},
    );
  }
}
