// The work that a job needs and that no execution does: the next step of an array, or of a removal.
import { isParent } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import { advanceArray } from "../arrays/advance.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { deleteArray, deleteJob } from "./deletion.ts";

export async function advanceJob(services: Services, id: string): Promise<void> {
  const work = async () => {
    const job = await services.jobs.get(id);
    if (isParent(job)) return job.removal ? deleteArray(services, job) : advanceArray(services, job);
    if (!job || job.removal) await deleteJob(services, id, job);
  };
  await work().catch(skipUnreadable(services));
}

/** For the sweep. Each job gets a message of its own, so that one which is slow or fails holds up no other. */
export async function advanceAll({ jobs, queues, clock }: Services): Promise<void> {
  const parents = await jobs.unfinished("parents", Number.POSITIVE_INFINITY);
  const removed = await jobs.dueForDeletion(clock.now(), batchSizes.expiredJobs);
  await inParallel([...parents, ...removed], ({ id }) => queues.advance(id));
}
