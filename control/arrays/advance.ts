// Looks at an array's open children, counts those that have ended, and makes the next ones. It runs after each piece of
// a child's news, and from the sweep. Any number of these may run at once, and each may die anywhere.
import { childIdOf } from "../../core/array/ids.ts";
import { startingAt } from "../../core/array/learning.ts";
import {
  type ChildrenSeen,
  childrenWanted,
  makesChildren,
  observed,
  stopCauseOf,
  stopsChildren,
  withBatch,
  withHalt,
} from "../../core/array/parent.ts";
import { countUnmade, type Progress } from "../../core/array/progress.ts";
import { type ArrayParent, isArray } from "../../core/job/job.ts";
import { type Lead, leadOf, wakeFollowers } from "../dependencies/same-index.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import { stopJob, stopJobs } from "../jobs/stop.ts";
import type { Services } from "../ports/services.ts";
import { readOpenChildren } from "./children.ts";
import { BadList } from "./items.ts";
import { type Batch, makeChildren, planBatch, remakeMissing } from "./make.ts";
import { recordOutcomes } from "./outcomes.ts";

type Halt = NonNullable<Progress["halt"]>;

export async function advanceArray(services: Services, before: ArrayParent): Promise<void> {
  const { clock, queues, log } = services;
  const { missing, isFromIndex, ...children } = await readOpenChildren(services, before);
  const lead = await leadOf(services, before);
  const seen = { ...children, heldBack: lead.heldBack };
  // Before the parent's write, which is what says that these children need not be looked at again.
  await recordOutcomes(services, before, seen.ended);

  // Only the latest batch can be made again, so no other is begun until all of that one exists.
  const { batch, halt } = missing.length > 0 ? {} : await planNext(services, before, seen, lead);
  const change = (latest: ArrayParent) => {
    const counted = observed(latest, seen, clock.now());
    if (halt && countUnmade(counted.progress) > 0) return observed(withHalt(counted, halt), seen, clock.now());
    return batch && isStillWanted(counted, batch, seen) ? withBatch(counted, batch.indexes, batch.end) : counted;
  };
  const after = await changeJob(services, before.id, (latest) => (isArray(latest) ? change(latest) : latest), before);
  if (!isArray(after)) return;
  if (after.verdict) return log.info("array ended", { jobId: after.id, reason: after.verdict.reason });

  const isOpened = batch?.indexes.every((index) => after.progress.open.includes(index));
  if (batch && isOpened) await makeChildren(services, after, batch.children);
  if (missing.length > 0) await remakeMissing(services, before, missing);
  if (isOpened) await wakeFollowers(services, after);
  if (stopsChildren(after)) await stopChildren(services, after, seen);
  else
    await inParallel(seen.queued, (child) =>
      changeJob(services, child.id, (job) => startingAt(job, after.grown), child),
    );

  // The index may not have shown the latest endings yet, and no further news may come to tell of them.
  const mayHaveMissedNews = isFromIndex && after.revision !== before.revision;
  if (missing.length > 0 || (batch && !isOpened) || mayHaveMissedNews) await queues.advance(after.id);
}

/** The next children to make, or the reason why no more can be. */
async function planNext(
  services: Services,
  parent: ArrayParent,
  seen: ChildrenSeen,
  { end, verdictOnRest }: Lead,
): Promise<{ batch?: Batch; halt?: Halt }> {
  if (verdictOnRest && makesChildren(parent)) return { halt: { cause: "dependency", verdict: verdictOnRest } };
  const wanted = childrenWanted(observed(parent, seen, services.clock.now()), seen);
  if (wanted === 0) return {};
  try {
    const batch = await planBatch(services, parent, parent.progress.cursor, wanted, end);
    return batch.indexes.length > 0 ? { batch } : {};
  } catch (error) {
    if (error instanceof BadList) return { halt: { cause: "bad_list", detail: error.message } };
    throw error;
  }
}

/** Another advance may have made these children meanwhile, or a user may have stopped the array. */
const isStillWanted = (parent: ArrayParent, { start, indexes }: Batch, seen: ChildrenSeen) =>
  parent.progress.cursor.index === start.index && childrenWanted(parent, seen) >= indexes.length;

/** The queued ones go first, since they would take the room that the others leave. */
async function stopChildren(services: Services, parent: ArrayParent, { queued }: ChildrenSeen): Promise<void> {
  const cause = stopCauseOf(parent);
  await stopJobs(services, queued, cause);
  const others = parent.progress.open.filter((index) => !queued.some((child) => child.index === index));
  await inParallel(others, (index) => stopJob(services, childIdOf(parent.id, index), undefined, cause));
}
