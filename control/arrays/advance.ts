// Looks at an array's open children, counts those that have ended, and makes the next ones. It runs after each piece of
// a child's news, and in every sweep. Any number of these may run at once, and each may die anywhere.
import { childIdOf } from "../../core/array/ids.ts";
import { startingAt } from "../../core/array/learning.ts";
import {
  childrenWanted,
  type Observation,
  observed,
  stopsChildren,
  withBadList,
  withBatch,
} from "../../core/array/parent.ts";
import { isParent, type Parent } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { readOpenChildren } from "./children.ts";
import { BadList } from "./items.ts";
import { type Batch, makeChildren, planBatch, remakeMissing } from "./make.ts";
import { recordOutcomes } from "./outcomes.ts";

export async function advanceArray(services: Services, before: Parent): Promise<void> {
  const { clock, queues, log } = services;
  if (before.verdict) return;
  const { missing, isFromIndex, ...seen } = await readOpenChildren(services, before);
  // Before the parent's write, which is what says that these children need not be looked at again.
  await recordOutcomes(services, before, seen.ended);

  // Only the latest batch can be made again, so no other is begun until all of that one exists.
  const next = missing.length > 0 ? undefined : await planNext(services, before, seen);
  const change = (latest: Parent) => {
    const counted = observed(latest, seen, clock.now());
    if (next instanceof BadList) return observed(withBadList(counted, next.message), seen, clock.now());
    return next && isStillWanted(counted, next, seen) ? withBatch(counted, next.indexes, next.end) : counted;
  };
  const after = await changeJob(services, before.id, (latest) => (isParent(latest) ? change(latest) : latest), before);
  if (!isParent(after)) return;
  if (after.verdict) return log.info("array ended", { jobId: after.id, reason: after.verdict.reason });

  const batch = next instanceof BadList ? undefined : next;
  const isOpened = batch?.indexes.every((index) => after.progress.open.includes(index));
  if (batch && isOpened) await makeChildren(services, after, batch.children);
  if (missing.length > 0) await remakeMissing(services, before, missing);
  if (stopsChildren(after)) await stopChildren(services, after, seen);
  else
    await inParallel(seen.queued, (child) =>
      changeJob(services, child.id, (job) => startingAt(job, after.grown), child),
    );

  // The index may not have shown the latest endings yet, and no further news may come to tell of them.
  const mayHaveMissedNews = isFromIndex && after.revision !== before.revision;
  if (missing.length > 0 || (batch && !isOpened) || mayHaveMissedNews) await queues.advance(after.id);
}

async function planNext(services: Services, parent: Parent, seen: Observation): Promise<Batch | BadList | undefined> {
  const wanted = childrenWanted(observed(parent, seen, services.clock.now()), seen);
  if (wanted === 0) return undefined;
  return planBatch(services, parent, parent.progress.cursor, wanted).catch((error) => {
    if (error instanceof BadList) return error;
    throw error;
  });
}

/** Another advance may have made these children meanwhile, or a user may have stopped the array. */
const isStillWanted = (parent: Parent, { start, indexes }: Batch, seen: Observation) =>
  parent.progress.cursor.index === start.index && childrenWanted(parent, seen) >= indexes.length;

/** The queued ones go first, since they would take the room that the others leave. */
async function stopChildren(services: Services, { id, progress }: Parent, { queued }: Observation): Promise<void> {
  const stop = (childId: string) => changeJob(services, childId, (child) => stopRequested(child, services.clock.now()));
  const queuedIds = new Set(queued.map((child) => child.id));
  await inParallel([...queuedIds], stop);
  const others = progress.open.map((index) => childIdOf(id, index)).filter((childId) => !queuedIds.has(childId));
  await inParallel(others, stop);
}

/** For the request that stops an array, so that no child starts after its answer. The advance that follows does the rest. */
export async function stopQueuedChildren(services: Services, parent: Parent): Promise<void> {
  const { queued } = await readOpenChildren(services, parent);
  await inParallel(queued, (child) =>
    changeJob(services, child.id, (job) => stopRequested(job, services.clock.now()), child),
  );
}
