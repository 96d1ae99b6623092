// Asks the control plane to come and sync. It carries no news, and a ring that is lost costs only time.
import type { Clock } from "../../core/clock.ts";
import type { ShimSettings } from "../../core/ssh.ts";
import type { News } from "../attempt/journal.ts";
import { timing } from "../timing.ts";

export class Doorbell {
  readonly #press: () => Promise<void>;
  readonly #clock: Clock;
  #pending: { at: number; cancel: AbortController } | undefined;
  #rangAt = Number.NEGATIVE_INFINITY;

  constructor(press: () => Promise<void>, clock: Clock) {
    this.#press = press;
    this.#clock = clock;
  }

  /** Each ring costs a check of the host, so they are spaced out: further apart for output alone. */
  ring(about: News): void {
    if (about === "quiet") return;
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
    await this.#press().catch(() => {});
  }
}

export const overHttp =
  ({ url, token }: NonNullable<ShimSettings["doorbell"]>) =>
  async () => {
    const signal = AbortSignal.timeout(timing.doorbellMs.answer);
    const answer = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${token}` }, signal });
    await answer.body?.cancel();
  };
