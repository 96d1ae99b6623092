// A call is repeated for a minute or more while the control plane is silent, which must not outlast a user's --timeout.
import { formatDuration, SECOND } from "../core/units.ts";
import { exitCodes, Failure } from "./failure.ts";

/** Even a short timeout gives the control plane this long to start, and to say that the jobs have ended already. */
const PATIENCE_MS = 10 * SECOND;

export class Unanswered extends Failure {
  constructor() {
    super(`The time is up, and Berth has not answered for ${formatDuration(PATIENCE_MS)}.`, exitCodes.timedOut);
  }
}

/** Throws `Unanswered` if `work` hears nothing for too long once the deadline has passed. Its calls then go on. */
export async function whileAnswered<T>(deadline: number, work: (onAnswer: () => void) => Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setInterval(() => Date.now() >= deadline && reject(new Unanswered()), PATIENCE_MS);
  });
  return Promise.race([work(() => timer?.refresh()), silence]).finally(() => clearInterval(timer));
}
