// Tells somebody who is following a job when its updates stop arriving, and when they start again.

import type { JobView } from "../core/job/job.ts";
import { formatDuration, SECOND, withFullStop } from "../core/units.ts";

/** Longer than a cold start of the API, and short enough that nobody takes the silence for the job's own. */
export const SILENCE_MS = 5 * SECOND;

export class OutageNotices {
  readonly #say: (message: string) => void;
  #silentHost: string | undefined;

  constructor(say: (message: string) => void = () => {}) {
    this.#say = say;
  }

  /** Waits for a call to the control plane, which the client repeats by itself while the network is down. */
  async during<T>(call: Promise<T>): Promise<T> {
    let hasSaid = false;
    const timer = setTimeout(() => {
      hasSaid = true;
      this.#say(
        `Berth has not answered for ${formatDuration(SILENCE_MS)}. This does not stop the job. Trying to reconnect.`,
      );
    }, SILENCE_MS);
    const answer = await call.finally(() => clearTimeout(timer));
    if (hasSaid) this.#say("Reconnected to Berth.");
    return answer;
  }

  /** The control plane may answer, and yet be cut off from the job's host. */
  update({ hostSilence, attempts }: JobView): void {
    if (hostSilence && hostSilence.host !== this.#silentHost) {
      this.#say(
        `The job's host ${hostSilence.host} does not answer: ${withFullStop(hostSilence.cause)} ` +
          "The job may still be running. Berth is trying to reconnect, and the log will then catch up.",
      );
    }
    const attempt = attempts.at(-1);
    const isBack = !hostSilence && attempt?.host === this.#silentHost && attempt?.verdict === null;
    if (isBack) this.#say(`Reconnected to the job's host ${attempt.host}.`);
    this.#silentHost = hostSilence?.host;
  }
}
