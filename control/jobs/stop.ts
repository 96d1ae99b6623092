import type { Job } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import type { StopCause } from "../../core/verdict/stop.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { changeJob } from "./change.ts";

export const stopJob = (services: Services, id: string, known?: Job, cause?: StopCause): Promise<Job | undefined> =>
  changeJob(services, id, (job) => stopRequested(job, services.clock.now(), cause), known);

/** The queued ones go first, since they would take the room that the others leave. */
export async function stopJobs(services: Services, jobs: Job[], cause?: StopCause): Promise<void> {
  for (const isQueued of [true, false]) {
    const group = jobs.filter(({ state }) => (state === "queued") === isQueued);
    await inParallel(group, (job) => stopJob(services, job.id, job, cause));
  }
}
