// A job's record, logs and outputs go together, `retention` after its end. A bucket's own rules go by each object's
// age, and would take the start of a long job's log while it still ran.
import { encodeTime } from "ulid";
import { isParent } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { deleteJob, removeJob } from "../jobs/deletion.ts";
import { willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { shareOf } from "./long-lists.ts";

export async function expireJobs(services: Services): Promise<void> {
  const { jobs, clock, log } = services;
  const retentionMs = services.retentionMs();
  if (retentionMs === undefined) return;
  const cutoff = Math.max(0, clock.now() - retentionMs);
  // An id starts with the time of its submission.
  const { ids: old } = await shareOf(services, "submitted", batchSizes.oldJobs, encodeTime(cutoff));
  const failures: unknown[] = [];
  let expired = 0;

  const expire = async (id: string) => {
    // A job that is listed and cannot be found is one whose deletion was cut short.
    const job = await jobs.get(id);
    // The oldest may be long jobs, which are still running or have only just ended.
    if (job && !(job.finishedAt && Date.parse(job.finishedAt) < cutoff)) return;
    // A parent may take many invocations to delete, and other jobs may still need something of these.
    if (job && (isParent(job) || job.hasDependants || job.followUp || job.spec.outputs.length > 0))
      await removeJob(services, job);
    else await deleteJob(services, id, job);
    expired++;
    log.info("job expired", { jobId: id });
  };
  // A job that cannot be cleaned up takes no place in the batch, so it holds up no other.
  while (old.length > 0 && expired < batchSizes.expiredJobs && !failures.some(willPass)) {
    await inParallel(old.splice(0, batchSizes.expiredJobs), (id) =>
      expire(id)
        .catch(skipUnreadable(services))
        .catch((error) => failures.push(error)),
    );
  }
  if (failures.length > 0) throw failures[0];
}
