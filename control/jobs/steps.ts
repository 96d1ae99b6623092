// The state machine's tasks. A step asks the shim for a state, and parks its token on the record unless the answer has
// come. Whoever records the answer later wakes the token. Any step can run twice, late, or in two executions at once.
import type { Host } from "../../core/host/host.ts";
import { isBackingOffLogin } from "../../core/host/silence.ts";
import { type Attempt, findAttempt, type Job, jobIdOf } from "../../core/job/job.ts";
import { closed, committed, reported } from "../../core/job/lifecycle.ts";
import { outcomeOf, parked, phaseOf, stillDriven, unparked } from "../../core/job/step-outcome.ts";
import { timeouts } from "../../core/limits.ts";
import { planOf } from "../../core/protocol/plan.ts";
import { hasReached, type Report, type Result } from "../../core/protocol/protocol.ts";
import {
  type ExecutionInput,
  type Outcome,
  PASSING_ERRORS,
  type Step,
  type StepEvent,
  stepEvent,
} from "../../core/stack/state-machine.ts";
import { REPORT_BUG } from "../../core/verdict/faults.ts";
import { type Verdict, verdictOf } from "../../core/verdict/verdict.ts";
import { ServiceBusy, willPass } from "../ports/passing-trouble.ts";
import { type Services, Unreachable } from "../ports/services.ts";
import { reserveOrWithdraw } from "./attempts.ts";
import { changeJob } from "./change.ts";
import { NoSuchSecret, pullAuthOf, secretEnvOf } from "./order-secrets.ts";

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
      : await advance(services, event, event.step, event.token);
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
  const hasRoom = job.state !== "provisioning" || (await reserveOrWithdraw(services, job, attempt));
  return hasRoom ? { next: "proceed" } : SUPERSEDED;
}

async function advance(services: Services, input: ExecutionInput, step: Step, token: string) {
  const { jobs, hosts, clock } = services;
  const read = await jobs.get(jobIdOf(input.attemptId));
  const hostName = own(read, input)?.host;
  if (!read || !hostName) return SUPERSEDED;
  // Before the order, which may throw: an execution that is retrying must not be taken for lost.
  const commit = (latest: Job) => {
    const ours = own(latest, input);
    return ours?.verdict === null ? committed(stillDriven(latest, ours, clock.now())) : latest;
  };
  const [job, host] = await Promise.all([changeJob(services, read.id, commit, read), hosts.get(hostName)]);
  const attempt = own(job, input);
  if (!job || !attempt) return SUPERSEDED;
  const waiter = { step, token, pullFailures: attempt.pull.failures };
  const known = outcomeOf(attempt, step, waiter.pullFailures);
  if (known) return known;

  const { report, verdict, outcome } = await order(services, job, attempt, step, host);
  // One write records the news and parks the token, or finds that it need not. It is conditional on the revision that
  // had no answer, so an answer cannot slip in unseen.
  const settle = (latest: Job) => {
    const next = report ? reported(latest, report) : latest;
    const ours = own(next, input);
    if (ours?.verdict !== null) return next;
    if (verdict) return closed(next, ours.id, verdict, clock.now());
    // A step that has its answer may be a late one, and the token on the record the next step's.
    if (outcomeOf(ours, step, waiter.pullFailures)) return stillDriven(next, ours, clock.now());
    // A step that answers itself waits for nothing, so its execution must be heard of again soon.
    return outcome ? unparked(next, ours, token, clock.now()) : parked(next, ours, waiter, clock.now());
  };
  const after = own(await changeJob(services, job.id, settle, job), input);
  if (verdict) await services.queues.check({ hosts: [hostName] });
  return after ? (outcomeOf(after, step, waiter.pullFailures) ?? outcome) : SUPERSEDED;
}

/** What came of an order: the shim's news, a verdict that needs no shim, or the outcome of a host's silence. */
async function order(
  services: Services,
  job: Job,
  attempt: Attempt,
  step: Step,
  host?: Host,
): Promise<{ report?: Report; verdict?: Verdict; outcome?: Outcome }> {
  const { link, clock, log } = services;
  const attemptId = attempt.id;
  if (!host) return { verdict: verdictOf("host_lost", phaseOf(attempt), `${attempt.host} was removed under the job.`) };
  // Silence is no verdict. The health check bounds this loop, by closing the attempt once the host is lost.
  const again = { outcome: { next: "again", waitSeconds: timeouts.redialSeconds } } as const;
  if (isBackingOffLogin(host, clock.now())) return again;
  try {
    if (job.stopRequestedAt) return await link.call(host, "stop", { attemptId, force: false });
    if (host.instance?.noticeAt !== undefined) return await link.call(host, "vacate", { attemptId });
    return await askFor(services, job, attempt, step, host);
  } catch (error) {
    if (error instanceof NoSuchSecret) {
      const rest = { hint: `Set it with: berth secret set ${error.secret}`, evidence: { secret: error.secret } };
      return { verdict: verdictOf("start_failed", step === "Pull" ? "pull" : "create", error.message, rest) };
    }
    if (!(error instanceof Unreachable)) throw error;
    log.warn("host did not take an order", { jobId: job.id, attemptId, step, error: error.message });
    return again;
  }
}

async function askFor(
  services: Services,
  job: Job,
  attempt: Attempt,
  step: Step,
  host: Host,
): Promise<Result<"start">> {
  const { link } = services;
  const order = { attemptId: attempt.id, waitMs: timeouts.orderMs };
  if (step === "Pull") {
    const plan = planOf(job, attempt);
    const auth = await pullAuthOf(services, job.spec, plan.image);
    return link.call(host, "pull", { ...order, plan, pullTry: attempt.pull.failures + 1, auth });
  }
  if (step === "Create")
    return link.call(host, "create", { ...order, secretEnv: await secretEnvOf(services, job.spec, host, attempt.id) });
  return attempt.stage === "running" ? {} : link.call(host, "start", order);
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
      `A step of Berth's kept failing with ${error}.`,
      rest,
    );
    return closed(latest, attempt.id, verdict, services.clock.now());
  });
  const attempt = own(job, input);
  if (!attempt?.verdict) return SUPERSEDED;
  await services.queues.check({ hosts: [attempt.host] });
  return { next: "end", reason: attempt.verdict.reason };
}
