// A job's record, logs and outputs go together, `retention` after its end. A bucket's own rules go by each object's
// age, and would take the start of a long job's log while it still ran.
import { encodeTime } from "ulid";
import { jobPrefixes } from "../../core/files/blobs.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

export async function expireJobs(services: Services): Promise<void> {
  const { jobs, retention, clock, log } = services;
  if (!retention) return;
  const cutoff = clock.now() - retention.ms;
  const old = await jobs.submittedBefore(encodeTime(cutoff), batchSizes.oldJobs);
  const failures: unknown[] = [];
  let expired = 0;

  const expire = async (id: string) => {
    // A job that is listed and cannot be found is one whose deletion was cut short.
    const job = await jobs.get(id);
    // The oldest may be long jobs, which are still running or have only just ended.
    if (job && !(job.finishedAt && Date.parse(job.finishedAt) < cutoff)) return;
    // The record goes last, so that a failure is made good by the next sweep.
    for (const prefix of job?.attempts.length ? jobPrefixes(id) : []) await retention.deleteUnder(prefix);
    await jobs.deleteFinished(id);
    expired++;
    log.info("job expired", { jobId: id });
  };
  // A job that cannot be cleaned up takes no place in the batch, so it holds up no other.
  while (old.length > 0 && expired < batchSizes.expiredJobs && !failures.some(willPass)) {
    await inParallel(old.splice(0, batchSizes.expiredJobs), ({ id }) =>
      expire(id)
        .catch(skipUnreadable(services))
        .catch((error) => failures.push(error)),
    );
  }
  if (failures.length > 0) throw failures[0];
}
