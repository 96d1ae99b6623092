// The guarantee behind every event: the schedule starts a sweep, and the sweep queues a check of each host.

import { type Job, openAttempt } from "../../core/job/job.ts";
import { closed } from "../../core/job/lifecycle.ts";
import { adopted, phaseOf } from "../../core/job/step-outcome.ts";
import { batchSizes, timeouts } from "../../core/limits.ts";
import { hasReached } from "../../core/protocol/protocol.ts";
import { REPORT_BUG } from "../../core/verdict/faults.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { checkHost } from "../hosts/check.ts";
import { inParallel } from "../in-parallel.ts";
import { changeAttempt } from "../jobs/attempts.ts";
import { checkMessage, hasCloud, type Services } from "../ports/services.ts";
import type { QueueEvent } from "../queue/dispatch.ts";
import { expireJobs } from "./expiry.ts";
import { refreshCatalogue, sweepInstances } from "./instances.ts";

/** `executionsLost` says that no execution has survived, as after a restart of local mode. */
export type HealthEvent = QueueEvent | { executionsLost?: boolean };

export async function health(services: Services, event: HealthEvent): Promise<void> {
  if (!("Records" in event)) {
    const chores = [() => sweep(services, event.executionsLost === true), () => expireJobs(services)];
    if (hasCloud(services))
      chores.push(
        () => sweepInstances(services),
        () => refreshCatalogue(services),
      );
    await inParallel(chores, (chore) => chore());
    return services.measure("Sweeps", 1);
  }
  const names = event.Records.flatMap(({ body }) => checkMessage.parse(JSON.parse(body)).hosts);
  await inParallel([...new Set(names)], (name) => checkHost(services, name));
}

async function sweep(services: Services, executionsLost: boolean): Promise<void> {
  const { hosts, jobs, queues } = services;
  const names = await hosts.names();
  for (let start = 0; start < names.length; start += batchSizes.hostsPerCheck) {
    await queues.check({ hosts: names.slice(start, start + batchSizes.hostsPerCheck) });
  }
  // Each lane's index may still list a job that has moved to the other.
  const lanes = [
    await jobs.inLane("queued", batchSizes.dispatchJobs),
    await jobs.inLane("placed", Number.POSITIVE_INFINITY),
  ];
  const unfinished = await jobs.getAll(lanes.flat().map(({ id }) => id));
  const queued = unfinished.filter(({ state }) => state === "queued").map(({ id }) => id);
  // A pass also ends idle instances, and keeps fleets at their least.
  if (queued.length > 0 || services.cloud) await queues.dispatch({ jobIds: queued });
  await inParallel(unfinished, (job) => adoptIfOverdue(services, job, executionsLost));
}

async function adoptIfOverdue(services: Services, job: Job, executionsLost: boolean): Promise<void> {
  const now = services.clock.now();
  const found = openAttempt(job);
  if (!found || (!executionsLost && found.execution.dueAt > now)) return;

  const { generation } = found.execution;
  const adopt = (latest: Job) => {
    const attempt = openAttempt(latest);
    if (attempt?.id !== found.id || attempt.execution.generation !== generation) return latest;
    const isHopeless = generation >= timeouts.generations && now - Date.parse(attempt.placedAt) > timeouts.ownTroubleMs;
    if (!isHopeless || hasReached(attempt.stage, "running")) return adopted(latest, attempt, now);
    const message = `${generation} executions in a row were lost before they could start the job.`;
    return closed(
      latest,
      attempt.id,
      verdictOf("internal_error", phaseOf(attempt), message, { hint: REPORT_BUG }),
      now,
    );
  };
  const after = await changeAttempt(services, found.id, adopt, job);
  const attempt = after && openAttempt(after);
  if (attempt?.id !== found.id) return;
  services.log.info("attempt adopted", { jobId: job.id, attemptId: attempt.id, generation: generation + 1 });
  await services.executions.start({ attemptId: attempt.id, generation: attempt.execution.generation });
}
