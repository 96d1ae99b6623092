// Asks the control plane to come and sync. A ring carries no news, and one that is lost costs only time.
//
// Each ring is a message in a queue that all hosts share. So a host waits for its sync before it rings again, and news
// that comes meanwhile is fetched by the same sync. The longer it had to wait, the less often it rings for mere progress.
import type { Clock } from "../../core/clock.ts";
import type { ShimSettings } from "../../core/host/ssh.ts";
import type { News } from "../attempt/journal.ts";
import { timing } from "../timing.ts";

/** A heartbeat says only that the host is alive, and asks for no sync. */
type Press = (isHeartbeat?: boolean) => Promise<void>;

export class Doorbell {
  readonly #press: Press;
  readonly #clock: Clock;
  /** The most urgent news that no sync has fetched yet. */
  #unheard: Exclude<News, "quiet"> | undefined;
  #isRinging = false;
  #rangAt = 0;
  /** When the last sync came, or the last heartbeat went. */
  #inTouchAt = 0;
  /** How long the last ring waited for its sync. */
  #lastWaitMs = 0;
  #becameUrgent = new AbortController();
  #answered = new AbortController();

  constructor(press: Press, clock: Clock) {
    this.#press = press;
    this.#clock = clock;
  }

  ring(about: News): void {
    if (about === "quiet") return;
    if (about === "state") this.#becameUrgent.abort("urgent");
    if (this.#unheard !== "state") this.#unheard = about;
    if (!this.#isRinging) void this.#ringUntilHeard();
  }

  /** A sync has fetched all the news that there is. */
  heard(): void {
    this.#unheard = undefined;
    this.#inTouchAt = this.#clock.now();
    this.#answered.abort("heard");
  }

  /** While syncs stay away from a host that has jobs, this keeps the control plane from taking the host for dead. */
  async keepSendingHeartbeats(hasJobs: () => boolean): Promise<never> {
    const msLeft = () => this.#inTouchAt + timing.doorbell.heartbeatMs - this.#clock.now();
    for (;;) {
      this.#inTouchAt = this.#clock.now();
      while (msLeft() > 0) await this.#clock.sleep(msLeft());
      // One that fails is followed by the next.
      if (hasJobs()) this.#press(true).catch(() => {});
    }
  }

  async #ringUntilHeard(): Promise<void> {
    this.#isRinging = true;
    // After these tries the news waits for the sweep, or for more news.
    for (let unanswered = 0; this.#unheard && unanswered < timing.doorbell.tries; ) {
      await this.#untilDue();
      if (this.#unheard) unanswered = (await this.#ringOnce()) ? 0 : unanswered + 1;
    }
    this.#isRinging = false;
  }

  async #untilDue(): Promise<void> {
    const { spacingMs, progressSpacing } = timing.doorbell;
    const progressMs = Math.max(progressSpacing.leastMs, progressSpacing.timesLastWait * this.#lastWaitMs);
    this.#becameUrgent = new AbortController();
    if (this.#unheard === "progress")
      await this.#clock.sleep(this.#rangAt + progressMs - this.#clock.now(), this.#becameUrgent.signal);
    await this.#clock.sleep(this.#rangAt + spacingMs - this.#clock.now());
  }

  /** Returns whether a sync came. */
  async #ringOnce(): Promise<boolean> {
    const { answerMs, refusedMs } = timing.doorbell;
    this.#answered = new AbortController();
    this.#rangAt = this.#clock.now();
    const waitMs = await this.#press().then(
      () => answerMs,
      () => Math.random() * refusedMs,
    );
    await this.#clock.sleep(waitMs, this.#answered.signal);
    this.#lastWaitMs = this.#clock.now() - this.#rangAt;
    return this.#answered.signal.aborted;
  }
}

export const overHttp =
  ({ url, token }: NonNullable<ShimSettings["doorbell"]>): Press =>
  async (isHeartbeat) => {
    const signal = AbortSignal.timeout(timing.doorbell.requestMs);
    const answer = await fetch(isHeartbeat ? `${url}?heartbeat=true` : url, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      signal,
    });
    await answer.body?.cancel();
    if (!answer.ok) throw new Error(`The doorbell answered ${answer.status}.`);
  };
