// The work that a job needs and that no execution does: the next step of a parent, of a wait for other jobs, of what
// follows an ending, or of a removal.

import { isArray, isPipeline, type Job } from "../../core/job/job.ts";
import { timeouts } from "../../core/limits.ts";
import { advanceArray } from "../arrays/advance.ts";
import { deleteArray } from "../arrays/deletion.ts";
import { advanceCluster, runsRanks } from "../clusters/advance.ts";
import { listWithTargets } from "../dependencies/listing.ts";
import { hasReaders } from "../dependencies/readers.ts";
import { advancePipeline } from "../pipelines/advance.ts";
import { deletePipeline } from "../pipelines/deletion.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { deleteJob, setRemoval } from "./deletion.ts";
import { followUp, isFollowedUp } from "./follow-up.ts";

export async function advanceJob(services: Services, id: string): Promise<void> {
  const work = async () => {
    const job = await services.jobs.get(id);
    if (!job) return deleteJob(services, id, job);
    if (job.removal) return advanceRemoval(services, job);
    if (job.verdict) return void (await followUp(services, job));
    if (job.awaited) return job.awaited.isListed ? undefined : listWithTargets(services, job);
    if (runsRanks(job)) return advanceCluster(services, job);
    if (isArray(job)) return advanceArray(services, job);
    if (isPipeline(job)) return advancePipeline(services, job);
  };
  await work().catch(skipUnreadable(services));
}

async function advanceRemoval(services: Services, found: Job): Promise<void> {
  if (!(await isFollowedUp(services, found))) return;
  const job = (found.followUp && (await services.jobs.get(found.id))) || found;
  if (await hasReaders(services, job)) {
    const dueAt = services.clock.now() + timeouts.deletionMs;
    return setRemoval(services, job, { dueAt, nextIndex: 0, isKeptForInputs: true });
  }
  if (isArray(job)) return deleteArray(services, job);
  return isPipeline(job) ? deletePipeline(services, job) : deleteJob(services, job.id, job);
}
