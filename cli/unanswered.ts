// A call is repeated for a minute or more while the control plane is silent, which must not outlast a user's --timeout.
import { formatDuration, SECOND } from "../core/units.ts";
import type { Client } from "./client.ts";
import { exitCodes, Failure } from "./failure.ts";

/** Even a short timeout gives the control plane this long to start, and to say that the jobs have ended already. */
const PATIENCE_MS = 10 * SECOND;

export class Unanswered extends Failure {
  constructor() {
    super(`The time is up, and Berth has not answered for ${formatDuration(PATIENCE_MS)}.`, exitCodes.timedOut);
  }
}

/** Throws `Unanswered` if the deadline has passed, and the client has heard nothing for too long. `work` then goes on. */
export async function whileAnswered<T>(client: Client, deadline: number, work: Promise<T>): Promise<T> {
  const began = Date.now();
  const givesUpAt = () => Math.max(deadline, Math.max(began, client.answeredAt) + PATIENCE_MS);
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setInterval(() => Date.now() >= givesUpAt() && reject(new Unanswered()), SECOND);
  });
  return Promise.race([work, silence]).finally(() => clearInterval(timer));
}
