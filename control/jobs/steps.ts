// The state machine's tasks. A step asks the shim for a state, and stores its task token unless the answer has
// come. Whoever records the answer later wakes the token. Any step can run twice, late, or in two executions at once.
import { type Attempt, findAttempt, type Job, jobIdOf } from "../../core/job/job.ts";
import { closed, reported } from "../../core/job/lifecycle.ts";
import { keepsTokenApart } from "../../core/job/run-token.ts";
import { outcomeOf, parked, phaseOf, stillDriven, unparked, type Waiter } from "../../core/job/step-outcome.ts";
import { timeouts } from "../../core/limits.ts";
import { hasReached } from "../../core/protocol/protocol.ts";
import {
  type ExecutionInput,
  type Outcome,
  PASSING_ERRORS,
  type Step,
  type StepEvent,
  stepEvent,
} from "../../core/stack/state-machine.ts";
import { REPORT_BUG } from "../../core/verdict/faults.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { ServiceBusy, willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";
import { reserveOrWithdraw } from "./attempts.ts";
import { changeJob } from "./change.ts";
import { type News, order } from "./orders.ts";
import { storeRunToken } from "./run-tokens.ts";

const SUPERSEDED: Outcome = { next: "superseded" };

export async function runStep(services: Services, input: unknown): Promise<Outcome | undefined> {
  try {
    return await takeStep(services, stepEvent.parse(input));
  } catch (error) {
    // Each service has its own names for such errors, and the state machine can match only a fixed list.
    throw willPass(error) && !(error instanceof ServiceBusy) ? new ServiceBusy(String(error)) : error;
  }
}

async function takeStep(services: Services, event: StepEvent): Promise<Outcome | undefined> {
  if (event.step === "GiveUp") return giveUp(services, event, event.error);
  const outcome =
    event.step === "AwaitHost"
      ? await awaitHost(services, event)
      : await orderStep(services, event, event.step, event.token);
  if (outcome) await services.executions.answer(event.token, outcome);
  return outcome;
}

/** The attempt, if this execution is still the one that drives it. */
function own(job: Job | undefined, { attemptId, generation }: ExecutionInput): Attempt | undefined {
  const attempt = findAttempt(job, attemptId);
  return attempt?.execution.generation === generation ? attempt : undefined;
}

/** Confirms the reservation, which is missing if the dispatcher died between its two writes. */
async function awaitHost(services: Services, input: ExecutionInput): Promise<Outcome> {
  const job = await services.jobs.get(jobIdOf(input.attemptId));
  const attempt = own(job, input);
  if (!job || !attempt) return SUPERSEDED;
  const known = outcomeOf(attempt, "AwaitHost", 0);
  if (known) return known;
  const hasRoom = job.state !== "provisioning" || (await reserveOrWithdraw(services, { job, attempt }));
  return hasRoom ? { next: "proceed" } : SUPERSEDED;
}

async function orderStep(services: Services, input: ExecutionInput, step: Step, token: string) {
  const { jobs, hosts, clock } = services;
  const read = await jobs.get(jobIdOf(input.attemptId));
  const hostName = own(read, input)?.host;
  if (!read || !hostName) return SUPERSEDED;
  // Before the order, which may throw: an execution that is retrying must not be taken for lost.
  const renew = (latest: Job) => {
    const ours = own(latest, input);
    return ours?.verdict === null ? stillDriven(latest, ours, clock.now()) : latest;
  };
  const [job, host] = await Promise.all([changeJob(services, read.id, renew, read), hosts.get(hostName)]);
  const attempt = own(job, input);
  if (!job || !attempt) return SUPERSEDED;
  const waiter = { step, token, pullFailures: attempt.pull.failures };
  const known = outcomeOf(attempt, step, waiter.pullFailures);
  if (known) return known;

  // With the image on the host, the first step gives all three orders, each once the last is confirmed. The later steps
  // then find their answers on the record. If such an early order fails, its own step gives it again.
  const orderEarly = (latest: Job, early: Step) =>
    order(services, latest, attempt, early, host).catch((): News => ({}));
  let news = await order(services, job, attempt, step, host);
  if (step === "Pull" && news.report?.stage === "pulled")
    news = { report: (await orderEarly(job, "Create")).report ?? news.report };
  const isTokenApart = keepsTokenApart(job, step);
  const settle = (latest: Job) => settled(latest, input, waiter, { ...news, isTokenApart }, clock.now());
  let after = await changeJob(services, job.id, settle, job);
  // The record shows the container before the start is ordered, so that a lost host is never taken for a false start.
  const ours = own(after, input);
  if (step === "Pull" && after && ours?.verdict === null && ours.stage === "created" && !ours.node?.isHeld) {
    const { report } = await orderEarly(after, "Run");
    if (report) after = await changeJob(services, job.id, (latest) => reported(latest, report), after);
  }

  // The job is read again after the token has been stored, so that an ending cannot slip in unseen.
  if (isTokenApart && ours?.verdict === null && !news.outcome) {
    await storeRunToken(services, ours, token);
    after = await jobs.get(job.id);
  }

  if (news.verdict) await services.queues.check({ hosts: [hostName] });
  const latest = own(after, input);
  return latest ? (outcomeOf(latest, step, waiter.pullFailures) ?? news.outcome) : SUPERSEDED;
}

/**
 * One write records the news and parks the token, or finds that it need not. It is conditional on the revision that had
 * no answer, so an answer cannot slip in unseen. A token that is kept apart from the record is left to the caller.
 */
function settled(
  job: Job,
  input: ExecutionInput,
  waiter: Waiter,
  { report, verdict, outcome, isTokenApart }: News & { isTokenApart: boolean },
  now: number,
): Job {
  const next = report ? reported(job, report) : job;
  const ours = own(next, input);
  if (ours?.verdict !== null) return next;
  if (verdict) return closed(next, ours.id, verdict, now);
  // A step that has its answer may be a late one, and the token on the record the next step's.
  if (outcomeOf(ours, waiter.step, waiter.pullFailures)) return stillDriven(next, ours, now);
  // A step that answers itself waits for nothing, so its execution must be heard of again soon.
  if (outcome) return unparked(next, ours, waiter.token, now);
  return isTokenApart ? next : parked(next, ours, waiter, now);
}

/**
 * A step has thrown until its retries ran out. Only an error that will not pass, such as a missing right, ends the
 * attempt. Otherwise this execution just ends, and the sweep gives the attempt another.
 */
async function giveUp(services: Services, input: ExecutionInput, error: string): Promise<Outcome> {
  const job = await changeJob(services, jobIdOf(input.attemptId), (latest) => {
    const attempt = own(latest, input);
    // A command that is running needs no execution to finish, and one that has a container may be running.
    if (!attempt || PASSING_ERRORS.includes(error) || hasReached(attempt.stage, "running")) return latest;
    if (attempt.stage === "created" && input.generation < timeouts.generationsWithDefect) return latest;
    const rest = { hint: REPORT_BUG, evidence: { error } };
    const verdict = verdictOf(
      "internal_error",
      phaseOf(attempt),
      `One of Berth's own steps kept failing with ${error}.`,
      rest,
    );
    return closed(latest, attempt.id, verdict, services.clock.now());
  });
  const attempt = own(job, input);
  if (!attempt?.verdict) return SUPERSEDED;
  await services.queues.check({ hosts: [attempt.host] });
  return { next: "end", reason: attempt.verdict.reason };
}
