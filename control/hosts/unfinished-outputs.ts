// A host that is lost while it stores an output leaves parts in the store, which no record will ever name.

import { messageOf } from "../../core/errors.ts";
import { partsPrefix } from "../../core/files/blobs.ts";
import { findAttempt, type Job } from "../../core/job/job.ts";
import { willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";

/**
 * For a closed attempt. It throws only an error that will pass, so that the next check tries again. Otherwise a few
 * stray parts must not keep a host's room from being freed.
 */
export async function discardUnfinishedOutputs({ blobs, log }: Services, job: Job | undefined, attemptId: string) {
  const attempt = findAttempt(job, attemptId);
  if (!job || !attempt?.verdict || !attempt.startedAt) return;
  try {
    for (const index of job.spec.outputs.keys()) {
      if (attempt.outputs[index]?.state !== "kept") await blobs.deleteUnder(partsPrefix(attemptId, index));
    }
  } catch (error) {
    if (willPass(error)) throw error;
    log.warn("parts of an output were not deleted", { jobId: job.id, attemptId, error: messageOf(error) });
  }
}
