// Gives a new execution to each attempt that has not been heard of in time.
import { type Job, openAttempt } from "../../core/job/job.ts";
import { closed } from "../../core/job/lifecycle.ts";
import { adopted, phaseOf, withDueTime } from "../../core/job/step-outcome.ts";
import { timeouts } from "../../core/limits.ts";
import { hasReached } from "../../core/protocol/protocol.ts";
import { REPORT_BUG } from "../../core/verdict/faults.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import { waitsInRunUntil } from "../jobs/run-tokens.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

/** `executionsLost` says that no execution has survived, as after a restart of local mode. */
export async function sweepAttempts(services: Services, { executionsLost = false } = {}): Promise<void> {
  const { jobs } = services;
  const ids = (await jobs.unfinished("placed", Number.POSITIVE_INFINITY)).map(({ id }) => id);
  const placed = await jobs.getAll(ids, skipUnreadable(services));
  await inParallel(placed, (job) => adoptIfOverdue(services, job, executionsLost));
}

async function adoptIfOverdue(services: Services, job: Job, executionsLost: boolean): Promise<void> {
  const now = services.clock.now();
  const found = openAttempt(job);
  if (!found || (!executionsLost && found.execution.dueAt > now)) return;

  const { generation } = found.execution;
  // The Run step does not move the due time when it begins to wait, since most jobs end before that time has come.
  const waitsUntil = executionsLost ? 0 : await waitsInRunUntil(services, found);
  const adopt = (latest: Job) => {
    const attempt = openAttempt(latest);
    if (attempt?.id !== found.id || attempt.execution.generation !== generation) return latest;
    // Its execution may have been heard of since the read, and be waiting on a token that an adoption would orphan.
    if (!executionsLost && attempt.execution.dueAt > now) return latest;
    if (waitsUntil > now) return withDueTime(latest, attempt, waitsUntil);
    const isHopeless = generation >= timeouts.generations && now - Date.parse(attempt.placedAt) > timeouts.ownTroubleMs;
    if (!isHopeless || hasReached(attempt.stage, "running")) return adopted(latest, attempt, now);
    const message = `${generation} of Berth's state machine executions in a row were lost before they could start the job.`;
    return closed(
      latest,
      attempt.id,
      verdictOf("internal_error", phaseOf(attempt), message, { hint: REPORT_BUG }),
      now,
    );
  };
  const after = await changeJob(services, job.id, adopt, job);
  const attempt = after && openAttempt(after);
  if (attempt?.id !== found.id || attempt.execution.generation === generation) return;
  services.log.info("attempt adopted", { jobId: job.id, attemptId: attempt.id, generation: generation + 1 });
  await services.executions.start({ attemptId: attempt.id, generation: attempt.execution.generation });
}
