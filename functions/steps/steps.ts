// The state machine's tasks. A step parks its token on the record, and then asks the shim for a state. Whoever
// records the shim's answer wakes the token. Any step can run twice, late, or in two executions at once.

import { type Host, isShunned } from "../../core/host.ts";
import { type Attempt, findAttempt, type Job, jobIdOf } from "../../core/job.ts";
import { REPORT_BUG } from "../../core/judge/faults.ts";
import { closed, reported } from "../../core/lifecycle.ts";
import { patience } from "../../core/limits.ts";
import { outcomeOf, parked, phaseOf } from "../../core/outcome.ts";
import { planOf } from "../../core/plan.ts";
import { hasReached, type Result } from "../../core/protocol.ts";
import { type ExecutionInput, type Outcome, type Step, stepEvent } from "../../core/state-machine.ts";
import { verdictOf } from "../../core/verdict.ts";
import { changeAttempt, reserveOrWithdraw } from "../attempts.ts";
import { type Services, Unreachable } from "../services.ts";
import { NoSuchSecret, pullAuthOf, secretEnvOf } from "./credentials.ts";

const SUPERSEDED: Outcome = { next: "superseded" };

export async function runStep(services: Services, input: unknown): Promise<Outcome | undefined> {
  const event = stepEvent.parse(input);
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
  if (job.state !== "provisioning" || (await reserveOrWithdraw(services, attempt))) return { next: "proceed" };
  await services.queues.dispatch({ jobIds: [job.id] });
  return SUPERSEDED;
}

async function advance(services: Services, input: ExecutionInput, step: Step, token: string) {
  const { jobs, hosts, clock } = services;
  const read = await jobs.get(jobIdOf(input.attemptId));
  const hostName = own(read, input)?.host;
  if (!read || !hostName) return SUPERSEDED;
  // The write is conditional on the revision that had no answer, so an answer cannot slip in unseen.
  const park = (latest: Job) => {
    const attempt = own(latest, input);
    if (!attempt || outcomeOf(attempt, step, attempt.pull.failures)) return latest;
    return parked(latest, attempt, step, token, clock.now());
  };
  const [job, host] = await Promise.all([jobs.update(read.id, park, read), hosts.get(hostName)]);
  const attempt = own(job, input);
  if (!job || !attempt) return SUPERSEDED;
  return outcomeOf(attempt, step, attempt.pull.failures) ?? (await order(services, job, attempt, step, host));
}

async function order(
  services: Services,
  job: Job,
  attempt: Attempt,
  step: Step,
  host?: Host,
): Promise<Outcome | undefined> {
  const { link, clock, log } = services;
  const attemptId = attempt.id;
  if (!host) {
    const verdict = verdictOf("host_lost", phaseOf(attempt), `${attempt.host} was removed under the job.`);
    await changeAttempt(services, attemptId, (latest) => closed(latest, attemptId, verdict, clock.now()));
    return undefined;
  }
  // Silence is no verdict. The health check bounds this loop, by closing the attempt once the host is lost.
  const again: Outcome = { next: "again", waitSeconds: patience.redialSeconds };
  if (isShunned(host, clock.now())) return again;
  try {
    if (job.stopRequestedAt) await link.call(host, "stop", { attemptId, force: false });
    else if (host.instance?.noticeAt !== undefined) await link.call(host, "vacate", { attemptId });
    else {
      const { report } = await askFor(services, job, attempt, step, host);
      if (report) await changeAttempt(services, attemptId, (latest) => reported(latest, report), job);
    }
    return undefined;
  } catch (error) {
    if (error instanceof NoSuchSecret) return withoutSecret(services, attempt, step, error);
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
  const { link, clock } = services;
  const order = { attemptId: attempt.id, waitMs: link.isPolled ? undefined : patience.orderMs };
  if (step === "Pull") {
    const plan = planOf(job, attempt);
    const auth = await pullAuthOf(services, job.spec, plan.image);
    return link.call(host, "pull", { ...order, plan, pullTry: attempt.pull.failures + 1, auth });
  }
  if (step === "Create")
    return link.call(host, "create", { ...order, secretEnv: await secretEnvOf(services, job.spec, host, attempt.id) });
  // A reader who came before the shim knew of the attempt has not been heard of there.
  const followMs = (attempt.followedUntil ?? 0) > clock.now() ? patience.followMs : undefined;
  return attempt.stage === "running" ? {} : link.call(host, "start", { ...order, followMs });
}

async function withoutSecret(services: Services, attempt: Attempt, step: Step, { message, secret }: NoSuchSecret) {
  const rest = { hint: `Set it with: berth secret set ${secret}`, evidence: { secret } };
  const verdict = verdictOf("start_failed", step === "Pull" ? "pull" : "create", message, rest);
  await changeAttempt(services, attempt.id, (latest) => closed(latest, attempt.id, verdict, services.clock.now()));
  await services.queues.check({ hosts: [attempt.host] });
  return undefined;
}

/** A step has thrown until its retries ran out. */
async function giveUp(services: Services, input: ExecutionInput, error: string): Promise<Outcome> {
  const job = await changeAttempt(services, input.attemptId, (latest) => {
    const attempt = own(latest, input);
    // A command that is running needs no execution to finish, so trouble up here is no reason to end it.
    if (!attempt || hasReached(attempt.stage, "running")) return latest;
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
