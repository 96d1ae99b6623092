// Sends again the messages that advance jobs, in case they were lost. Each job gets a message of its own, so that one
// which is slow or fails holds up no other.
import { parentIdOf, rootIdOf } from "../../core/array/ids.ts";
import { batchSizes } from "../../core/limits.ts";
import { type DueList, dueBy, ENDED, NOTICES, REMOVED } from "../../core/stack/table.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { sendAdvance } from "../queue/hints.ts";
import { shareOf } from "./long-lists.ts";

export async function sweepParents(services: Services): Promise<void> {
  const { ids, isWhole } = await shareOf(services, "parents", batchSizes.parents);
  // A parent whose children are running has time limits to keep, and must not wait its turn among those that are queued.
  const atWork = isWhole ? [] : await parentsOfPlacedJobs(services);
  await inParallel([...new Set([...atWork, ...ids])], (id) => services.queues.advance(id));
}

async function parentsOfPlacedJobs({ jobs }: Services): Promise<string[]> {
  const placed = await jobs.unfinished("placed", Number.POSITIVE_INFINITY);
  // The parent of an array's child may itself be a step of a pipeline.
  return placed.flatMap(({ id }) => parentIdOf(id) ?? []).flatMap((parentId) => [parentId, rootIdOf(parentId)]);
}

export async function sweepRemovals(services: Services): Promise<void> {
  await inParallel(await dueIn(services, REMOVED, batchSizes.removedJobs), (id) => services.queues.advance(id));
}

export async function sweepEndings(services: Services): Promise<void> {
  const due = await Promise.all([
    dueIn(services, ENDED, batchSizes.followUps),
    dueIn(services, NOTICES, batchSizes.followUps),
  ]);
  await inParallel(due.flat(), (id) => sendAdvance(services, id));
}

async function dueIn(services: Services, list: DueList, most: number): Promise<string[]> {
  return (await shareOf(services, list, most, dueBy(services.clock.now()))).ids;
}
