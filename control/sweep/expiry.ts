// A job's record, logs and outputs go together, `retention` after its end. A bucket's own rules go by each object's
// age, and would take the start of a long job's log while it still ran.
import { encodeTime } from "ulid";
import { jobPrefixes } from "../../core/files/blobs.ts";
import type { Job } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";

export async function expireJobs({ jobs, retention, clock, log }: Services): Promise<void> {
  if (!retention) return;
  const cutoff = clock.now() - retention.ms;
  const old = await jobs.submittedBefore(encodeTime(cutoff), batchSizes.oldJobs);
  const expired: Job[] = [];
  // The oldest may be long jobs, which are still running or have only just ended.
  while (old.length > 0 && expired.length < batchSizes.expiredJobs) {
    const read = await jobs.getAll(old.splice(0, batchSizes.expiredJobs).map(({ id }) => id));
    expired.push(...read.filter(({ finishedAt }) => finishedAt && Date.parse(finishedAt) < cutoff));
  }
  await inParallel(expired, async (job) => {
    // The record goes last, so that a failure is made good by the next sweep.
    for (const prefix of job.attempts.length > 0 ? jobPrefixes(job.id) : []) await retention.deleteUnder(prefix);
    await jobs.delete(job.id, job);
    log.info("job expired", { jobId: job.id });
  });
}
