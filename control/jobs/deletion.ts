// Deletes what a finished job has left: see core/job/removal.ts. The record goes last, so any of this can be done again.

import { outputsPrefix } from "../../core/files/blobs.ts";
import type { Job } from "../../core/job/job.ts";
import { removed, rerunsOf } from "../../core/job/removal.ts";
import { timeouts } from "../../core/limits.ts";
import { DAY, epochSeconds, SECOND } from "../../core/units.ts";
import { chargeIfRoomIsHeld } from "../costs/charges.ts";
import { mayStillCome } from "../dependencies/readers.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { sendAdvance } from "../queue/hints.ts";
import { answerAgain, publishIfRoomIsHeld } from "./attempts.ts";
import { changeJob } from "./change.ts";
import { sendEvent } from "./event.ts";
import { deleteRunToken } from "./run-tokens.ts";

/** Hides a finished job, and has it deleted. Gives the job as it then is, unless it has been deleted already. */
export async function removeJob(services: Services, job: Job): Promise<Job | undefined> {
  if (job.removal) return job;
  await releaseIdempotencyKey(services, job);
  return changeJob(services, job.id, (latest) => removed(latest, services.clock.now()), job);
}

/** The record is `undefined` if an earlier deletion died after it had deleted the record's parts. */
export async function deleteJob(services: Services, id: string, job: Job | undefined): Promise<void> {
  if (job) await publishIfRoomIsHeld(services, job);
  if (job) await chargeIfRoomIsHeld(services, job);
  if (job) await deleteData(services, job, false);
  if (job && !job.removal && !job.parent) await releaseIdempotencyKey(services, job);
  if (job?.hasDependants) await services.jobs.dependants.deleteForGood(id);
  const { source } = await services.jobs.deleteFinished(id, async (owed) => {
    // Since `job` was read, a sync may have failed to publish its event, noted that on the record, and released its room.
    if (job && owed.owesEvent) await sendEvent(services, job);
    // This message is delayed until after the deletion, in case the function dies before it sends the one below.
    if (owed.source) await sendAdvance(services, owed.source, timeouts.deletionMs / SECOND);
  });
  if (source) await services.queues.advance(source);
}

async function releaseIdempotencyKey({ jobs, clock }: Services, { id, submittedAt }: Job): Promise<void> {
  const keyExpiresAt = Date.parse(submittedAt) + timeouts.idempotencyKeyMs;
  if (keyExpiresAt > clock.now()) await jobs.noteDeleted(id, epochSeconds(keyExpiresAt));
}

export async function deleteData(services: Services, { attempts }: Job, keepsOutputs: boolean): Promise<void> {
  for (const attempt of attempts) {
    // Only the record leads to the token, and whoever closed the attempt may have died before they answered it.
    await answerAgain(services, attempt);
    await deleteRunToken(services, attempt);
    await services.logs.delete(attempt.id);
    if (!keepsOutputs) await services.blobs.deleteUnder(outputsPrefix(attempt.id));
  }
}

/** A rerun tells its source when it goes. In case that is lost, the sweep looks again each day. */
export const keptForReruns = (now: number) => ({
  dueAt: now + DAY,
  nextIndex: 0,
  hasKeptChildren: true,
  isKeptForReruns: true,
});

/** Writes nothing if another deletion of the job has written since this one read it. */
export async function setRemoval(services: Services, parent: Job, removal: Job["removal"]): Promise<void> {
  await changeJob(
    services,
    parent.id,
    (latest) => (latest.revision === parent.revision ? { ...latest, removal } : latest),
    parent,
  );
}

/** A rerun of a pipeline's failures may continue any of its arrays. */
export async function hasReruns(services: Services, job: Job): Promise<boolean> {
  const pipeline = job.parent ? await services.jobs.get(job.parent) : undefined;
  const isThere = async (id: string) => !!(await services.jobs.get(id)) || mayStillCome(services, id);
  return (await inParallel([...rerunsOf(job), ...(pipeline ? rerunsOf(pipeline) : [])], isThere)).includes(true);
}
