// Deletes a removed array's children, a batch at a time, and then the array.
import { childIdOf } from "../../core/array/ids.ts";
import { BLOCK_CHILDREN, blockKey, blockOf } from "../../core/array/outcomes.ts";
import type { ArrayParent } from "../../core/job/job.ts";
import { batchSizes, timeouts } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { deleteData, deleteJob, hasReruns, keptForReruns, setRemoval } from "../jobs/deletion.ts";
import { followUp } from "../jobs/follow-up.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { nextIndexes } from "./outcomes.ts";

export async function deleteArray(services: Services, parent: ArrayParent): Promise<void> {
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
  if (isNeeded) await setRemoval(services, parent, keptForReruns(clock.now()));
  else {
    const blocks = Array.from({ length: blockOf(progress.cursor.index + BLOCK_CHILDREN - 1) }, (_, block) => block);
    await inParallel(blocks, (block) => jobs.outcomes.deleteForGood(blockKey(id, block)));
    await deleteJob(services, id, parent);
  }
  // A pipeline goes after its steps.
  if (parent.parent) await queues.advance(parent.parent);
}

async function deleteChild(services: Services, id: string, isNeeded: boolean): Promise<void> {
  const child = await services.jobs.get(id);
  if (child?.followUp) await followUp(services, child);
  // Even with no outputs, its record is what an array that follows the rerun by index waits for.
  const isInherited = isNeeded && child?.state === "succeeded";
  await (isInherited ? deleteData(services, child, true) : deleteJob(services, id, child));
}
