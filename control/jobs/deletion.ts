// Deletes what a finished job has left: see core/job/removal.ts. The record goes last, so any of this can be done again.
import { decodeTime } from "ulid";
import { childIdOf } from "../../core/array/ids.ts";
import { BLOCK_CHILDREN, blockKey, blockOf } from "../../core/array/outcomes.ts";
import { outputsPrefix } from "../../core/files/blobs.ts";
import { isParent, type Job, type Parent } from "../../core/job/job.ts";
import { removed } from "../../core/job/removal.ts";
import { batchSizes, timeouts } from "../../core/limits.ts";
import { DAY, SECOND } from "../../core/units.ts";
import { nextIndexes } from "../arrays/outcomes.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { answerAgain } from "./attempts.ts";
import { changeJob } from "./change.ts";

/** Hides a finished job, and has it deleted. Gives the job as it then is, unless it has been deleted already. */
export async function removeJob(services: Services, job: Job): Promise<Job | undefined> {
  if (job.removal) return job;
  await releaseIdempotencyKey(services, job);
  return changeJob(services, job.id, (latest) => removed(latest, services.clock.now()), job);
}

/** The record is `undefined` if an earlier deletion died after it had deleted the record's parts. */
export async function deleteJob(services: Services, id: string, job: Job | undefined): Promise<void> {
  if (job) await deleteData(services, job, false);
  if (job && !job.removal && !job.parent) await releaseIdempotencyKey(services, job);
  await services.jobs.deleteFinished(id);
}

async function releaseIdempotencyKey({ jobs, clock }: Services, { id, submittedAt }: Job): Promise<void> {
  const keyExpiresAt = Date.parse(submittedAt) + timeouts.idempotencyKeyMs;
  if (keyExpiresAt > clock.now()) await jobs.noteDeleted(id, Math.ceil(keyExpiresAt / SECOND));
}

async function deleteData(services: Services, { attempts }: Job, keepsOutputs: boolean): Promise<void> {
  for (const attempt of attempts) {
    // Only the record has the token, and whoever closed the attempt may have died before they answered it.
    await answerAgain(services, attempt);
    await services.logs.delete(attempt.id);
    if (!keepsOutputs) await services.blobs.deleteUnder(outputsPrefix(attempt.id));
  }
}

/** Deletes the next of a removed array's children, and after the last of them the array itself. */
export async function deleteArray(services: Services, parent: Parent): Promise<void> {
  const { jobs, queues, clock } = services;
  const { id, progress, removal } = parent;
  const isNeeded = await hasReruns(services, parent);
  if (!removal || (isNeeded && removal.isKeptForReruns))
    return setRemoval(services, parent, keptForReruns(clock.now()));

  // When the last rerun has gone, the children that were kept for it are gone through again.
  const from = !isNeeded && removal.hasKeptChildren ? 0 : removal.nextIndex;
  const indexes = await nextIndexes(services, parent, from, batchSizes.removedChildren, progress.cursor.index);
  await inParallel(indexes, (index) =>
    deleteChild(services, childIdOf(id, index), isNeeded).catch(skipUnreadable(services)),
  );
  const last = indexes[batchSizes.removedChildren - 1];
  if (last !== undefined) {
    await setRemoval(services, parent, {
      dueAt: clock.now() + timeouts.deletionMs,
      nextIndex: last + 1,
      hasKeptChildren: isNeeded,
    });
    return queues.advance(id);
  }
  if (isNeeded) return setRemoval(services, parent, keptForReruns(clock.now()));

  const blocks = Array.from({ length: blockOf(progress.cursor.index + BLOCK_CHILDREN - 1) }, (_, block) => block);
  await inParallel(blocks, (block) => jobs.deleteOutcomes(blockKey(id, block)));
  await deleteJob(services, id, parent);
  if (progress.source) await queues.advance(progress.source);
}

/** A rerun tells its source when it goes. In case that is lost, the sweep looks again each day. */
const keptForReruns = (now: number) => ({
  dueAt: now + DAY,
  nextIndex: 0,
  hasKeptChildren: true,
  isKeptForReruns: true,
});

/** It writes nothing if another deletion of the array has written since this one read it. */
async function setRemoval(services: Services, parent: Parent, removal: Job["removal"]): Promise<void> {
  await changeJob(
    services,
    parent.id,
    (latest) => (latest.revision === parent.revision ? { ...latest, removal } : latest),
    parent,
  );
}

async function deleteChild(services: Services, id: string, isNeeded: boolean): Promise<void> {
  const child = await services.jobs.get(id);
  const isInherited = isNeeded && child?.state === "succeeded" && child.spec.outputs.length > 0;
  await (isInherited ? deleteData(services, child, true) : deleteJob(services, id, child));
}

/** A rerun is noted on its source before it is written, so for a while one that has no record may still come. */
async function hasReruns({ jobs, clock }: Services, { progress }: Parent): Promise<boolean> {
  const isThere = async (id: string) =>
    isParent(await jobs.get(id)) ||
    (clock.now() - decodeTime(id) < timeouts.submissionMs && !(await jobs.wasDeleted(id)));
  return (await inParallel(progress.reruns, isThere)).includes(true);
}
