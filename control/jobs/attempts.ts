// What more than one handler does for an attempt.
import { type Host, withReservation } from "../../core/host/host.ts";
import type { Attempt, Job } from "../../core/job/job.ts";
import { withdrawn } from "../../core/job/lifecycle.ts";
import { outcomeOf } from "../../core/job/step-outcome.ts";
import type { Services } from "../ports/services.ts";
import { changeJob } from "./change.ts";

/** Whoever closed an attempt may have died before they answered its step. So this comes before its room is released. */
export async function answerAgain({ executions }: Services, attempt: Attempt | undefined): Promise<void> {
  const waiter = attempt?.execution.parked;
  const outcome = waiter && outcomeOf(attempt, waiter.step, waiter.pullFailures);
  if (outcome) await executions.answer(waiter.token, outcome);
}

/** Reserves the attempt's room, or else sends its job back to the queue. Returns the host if the room is held. */
export async function reserveOrWithdraw(
  services: Services,
  { id, owner }: Job,
  attempt: Attempt,
  known?: Host,
): Promise<Host | undefined> {
  const reserve = (host: Host) => withReservation(host, attempt.id, { ...attempt.reserved, owner }) ?? host;
  const host = await services.hosts.update(attempt.host, reserve, known);
  if (host && attempt.id in host.reservations) return host;
  await changeJob(services, id, (job) => withdrawn(job, attempt.id, services.clock.now()));
  return undefined;
}
