// What a step asks of the shim.
import type { Host } from "../../core/host/host.ts";
import { isBackingOffLogin } from "../../core/host/silence.ts";
import { type Attempt, isStopWanted, type Job } from "../../core/job/job.ts";
import { phaseOf } from "../../core/job/step-outcome.ts";
import { timeouts } from "../../core/limits.ts";
import { planOf } from "../../core/protocol/plan.ts";
import type { Report, Result } from "../../core/protocol/protocol.ts";
import type { Outcome, Step } from "../../core/stack/state-machine.ts";
import { RETRY_INTERRUPTIONS } from "../../core/verdict/faults.ts";
import { type Verdict, verdictOf } from "../../core/verdict/verdict.ts";
import { type Services, Unreachable } from "../ports/services.ts";
import { NoSuchSecret, pullAuthOf, secretsForCreate } from "./order-secrets.ts";

/** What came of an order: the shim's news, a verdict that needs no shim, or the outcome of a host's silence. */
export interface News {
  report?: Report;
  verdict?: Verdict;
  outcome?: Outcome;
}

export async function order(services: Services, job: Job, attempt: Attempt, step: Step, host?: Host): Promise<News> {
  const { clock, log } = services;
  const attemptId = attempt.id;
  if (!host)
    return {
      verdict: verdictOf("host_lost", phaseOf(attempt), `${attempt.host} was removed while the job was on it.`),
    };
  // Silence is no verdict. The health check bounds this loop, by closing the attempt once the host is lost.
  const again = { outcome: { next: "again", waitSeconds: timeouts.redialSeconds } } as const;
  if (isBackingOffLogin(host, clock.now())) return again;
  try {
    const { report, isForgotten } = await askFor(services, job, attempt, step, host);
    return isForgotten ? { verdict: forgottenVerdict(attempt) } : { report };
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

/** A shim forgets only an attempt that has been closed. If the record still shows it open, the record has gone back in time. */
function forgottenVerdict(attempt: Attempt): Verdict {
  const message = `The shim on ${attempt.host} has already ended this attempt, and no longer knows how it went. That happens when Berth's records are restored from a backup.`;
  return verdictOf("host_lost", phaseOf(attempt), message, { hint: RETRY_INTERRUPTIONS, evidence: { cause: "state" } });
}

async function askFor(
  services: Services,
  job: Job,
  attempt: Attempt,
  step: Step,
  host: Host,
): Promise<Result<"start">> {
  const { link } = services;
  const attemptId = attempt.id;
  if (isStopWanted(job, attempt)) return link.call(host, "stop", { attemptId, force: false });
  if (host.instance?.noticeAt !== undefined) return link.call(host, "vacate", { attemptId });
  const order = { attemptId, waitMs: timeouts.orderMs };
  if (step === "Pull") {
    const plan = planOf(job, attempt);
    const auth = await pullAuthOf(services, job.spec, plan.image);
    return link.call(host, "pull", { ...order, plan, pullTry: attempt.pull.failures + 1, auth });
  }
  if (step === "Create")
    return link.call(host, "create", { ...order, ...(await secretsForCreate(services, job, host, attempt)) });
  return attempt.stage === "running" ? {} : link.call(host, "start", order);
}
