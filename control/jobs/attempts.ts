// The writes that more than one handler makes to an attempt, with what must follow each.
import { type Host, withReservation } from "../../core/host/host.ts";
import { type Attempt, findAttempt, type Job, jobIdOf } from "../../core/job/job.ts";
import { withdrawn } from "../../core/job/lifecycle.ts";
import { outcomeOf, type Waiter, withoutAnsweredToken } from "../../core/job/step-outcome.ts";
import type { Services } from "../ports/services.ts";

/** Changes the attempt's job, then wakes the step or the dispatcher if the change is what either waits for. */
export async function changeAttempt(
  services: Services,
  attemptId: string,
  change: (job: Job) => Job,
  known?: Job,
): Promise<Job | undefined> {
  const { jobs, queues, clock, log, measure } = services;
  let waiter: Waiter | undefined;
  let wasOpen = false;
  const apply = (before: Job) => {
    const changed = change(before);
    // If a write lands and its reply is lost, the next try finds the token gone.
    waiter = findAttempt(changed, attemptId)?.execution.parked ?? waiter;
    wasOpen = findAttempt(before, attemptId)?.verdict === null;
    return withoutAnsweredToken(changed, attemptId, clock.now());
  };
  const job = await jobs.update(jobIdOf(attemptId), apply, known);
  const attempt = findAttempt(job, attemptId);
  await wakeStep(services, attempt, waiter);
  if (job && wasOpen && attempt?.verdict) {
    log.info("attempt closed", { jobId: job.id, attemptId, reason: attempt.verdict.reason, state: job.state });
    measure("Verdicts", 1, { reason: attempt.verdict.reason });
    if (job.state === "queued") await queues.dispatch({ jobIds: [job.id] });
  }
  return job;
}

/** Answers the step that waits on the attempt, if the record holds its answer. Doing so twice is harmless. */
export async function wakeStep(
  { executions }: Services,
  attempt: Attempt | undefined,
  waiter = attempt?.execution.parked,
): Promise<void> {
  const outcome = attempt && waiter && outcomeOf(attempt, waiter.step, waiter.pullFailures);
  if (outcome) await executions.answer(waiter.token, outcome);
}

/** Reserves the attempt's room, or else sends its job back to the queue. Returns the host if the room is held. */
export async function reserveOrWithdraw(
  { hosts, jobs, clock }: Services,
  attempt: Attempt,
  known?: Host,
): Promise<Host | undefined> {
  const reserve = (host: Host) => withReservation(host, attempt.id, attempt.reserved) ?? host;
  const host = await hosts.update(attempt.host, reserve, known);
  if (host && attempt.id in host.reservations) return host;
  await jobs.update(jobIdOf(attempt.id), (job) => withdrawn(job, attempt.id, clock.now()));
  return undefined;
}
