// Tells the jobs that wait for one job of its ending.
import { parentIdOf, rootIdOf } from "../../core/array/ids.ts";
import { afterEnding, type Ending } from "../../core/dependency/release.ts";
import { missingOutputsOf } from "../../core/files/blobs.ts";
import { isArray, type Job } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { causeOfSharedStop } from "../../core/verdict/cause.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

export async function releaseDependants(services: Services, job: Job): Promise<void> {
  const { waiting = [], following = [] } = (await services.jobs.dependants.get(job.id)) ?? {};
  const ending = await endingOf(services, job);
  const stoppedParents = new Map<string, Promise<boolean>>();
  await inParallel(waiting, (id) => applyEndings(services, id, [ending], (latest) => latest, stoppedParents));
  await inParallel(following, (id) => services.queues.advance(id));
}

/** The job that has this one's outputs: itself, or the earlier step whose success it has taken. */
export const holderOfOutputs = async ({ jobs }: Services, job: Job): Promise<Job | undefined> =>
  job.reused ? jobs.get(job.reused) : job;

export async function endingOf(services: Services, job: Job): Promise<Ending> {
  const holder = await holderOfOutputs(services, job);
  const parentId = job.verdict?.reason === "stopped" ? job.parent : undefined;
  const parent = parentId ? await services.jobs.get(parentId).catch(skipUnreadable(services)) : undefined;
  const cause = isArray(parent) ? causeOfSharedStop(job, parent) : undefined;
  return { id: job.id, job, missingOutputs: missingOutputsOf(holder ?? job), cause };
}

/**
 * Writes the endings to the dependant's record, along with `andThen`. A dependant whose parent is being stopped is
 * stopped instead, since these endings may be that very stop's doing.
 */
export async function applyEndings(
  services: Services,
  id: string,
  endings: Ending[],
  andThen: (job: Job) => Job,
  stoppedParents = new Map<string, Promise<boolean>>(),
): Promise<void> {
  const { jobs, clock } = services;
  const isStopped = (parentId: string) => {
    const answer =
      stoppedParents.get(parentId) ??
      jobs
        .get(parentId)
        .catch(skipUnreadable(services))
        .then((parent) => !!parent?.stopRequestedAt);
    stoppedParents.set(parentId, answer);
    return answer;
  };
  const parentIds = [...new Set([parentIdOf(id) ?? id, rootIdOf(id)])].filter((other) => other !== id);
  const isToStop = (await Promise.all(parentIds.map(isStopped))).includes(true);
  await changeJob(services, id, (job) =>
    isToStop && job.awaited
      ? stopRequested(job, clock.now())
      : andThen(endings.reduce((latest, ending) => afterEnding(latest, ending, clock.now()), job)),
  );
}
