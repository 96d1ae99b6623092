// Writes the first records of jobs, and has whatever comes next for each done.
import { ofEnding } from "../../core/job/effects.ts";
import { withFollowUp } from "../../core/job/follow-up.ts";
import type { Job } from "../../core/job/job.ts";
import { partitionOf } from "../../core/stack/table.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { sendAdvance } from "../queue/hints.ts";
import { perform } from "./change.ts";

/** Gives the record that it wrote, or nothing if the job has one already. */
export async function createJob(services: Services, job: Job): Promise<Job | undefined> {
  const record = withFollowUp(undefined, job, !!services.events, services.clock.now());
  return (await services.jobs.create(job.id, record)) ? record : undefined;
}

/** These are only hints. The sweep finds each of these jobs too. */
export async function setGoing(services: Services, jobs: Job[]): Promise<void> {
  const { queues, clock } = services;
  const jobIds = jobs.flatMap((job) => (partitionOf(job) === "queued" ? job.id : []));
  if (jobIds.length > 0) await queues.dispatch({ jobIds });
  await inParallel(jobs, async (job) => {
    const record = withFollowUp(undefined, job, !!services.events, clock.now());
    for (const effect of ofEnding(undefined, record)) await perform(services, record, effect);
    if (!job.verdict && partitionOf(job) === "parents") await sendAdvance(services, job.id);
  });
}

/**
 * `groups` are made one after another. The parent's record must already count these children as its own. Another advance
 * may have made the same children, and they may even have been deleted since. The store then refuses these writes.
 */
export async function createChildren(services: Services, ...groups: Job[][]): Promise<void> {
  for (const group of groups) await inParallel(group, (child) => createJob(services, child));
  await setGoing(services, groups.flat());
}
