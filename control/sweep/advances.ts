// Sends again the messages that advance jobs, in case they were lost. Each job gets a message of its own, so that one
// which is slow or fails holds up no other.
import { parentIdOf, rootIdOf } from "../../core/array/ids.ts";
import { batchSizes } from "../../core/limits.ts";
import { type DueList, ENDED, NOTICES, REMOVED } from "../../core/stack/table.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { sendAdvance } from "../queue/hints.ts";
import { shareOf } from "./long-lists.ts";

export async function sweepParents(services: Services): Promise<void> {
  const { jobs, queues } = services;
  const read = (limit: number, after?: string) => jobs.unfinished("parents", limit, after);
  const { ids, isWhole } = await shareOf(services, { name: "parents", most: batchSizes.parents, read });
  // A parent whose children are running has time limits to keep, and must not wait its turn among those that are queued.
  const atWork = isWhole ? [] : await parentsOfPlacedJobs(services);
  await inParallel([...new Set([...atWork, ...ids])], (id) => queues.advance(id));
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
  const { jobs, clock } = services;
  const read = (limit: number, after?: string) => jobs.dueBy(list, clock.now(), limit, after);
  return (await shareOf(services, { name: list, most, read })).ids;
}
