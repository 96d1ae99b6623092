// Makes an array's children, a batch at a time.
import { newChild, stopCauseOf, stopsChildren } from "../../core/array/parent.ts";
import type { Cursor } from "../../core/array/progress.ts";
import { variablesOf } from "../../core/array/variables.ts";
import { awaiting } from "../../core/dependency/waiting.ts";
import type { ArrayParent, Job } from "../../core/job/job.ts";
import { refused, stopRequested } from "../../core/job/lifecycle.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { awaitedByIndex } from "../dependencies/same-index.ts";
import { createChildren } from "../jobs/create.ts";
import type { Services } from "../ports/services.ts";
import { BadList, ItemReader } from "./items.ts";
import { nextIndexes } from "./outcomes.ts";

export interface Batch {
  start: Cursor;
  end: Cursor;
  indexes: number[];
  children: Job[];
}

/** The next `count` children from `start` on, below the index `end`. It writes nothing, and gives the same children each time. */
export async function planBatch(
  services: Services,
  parent: ArrayParent,
  start: Cursor,
  count: number,
  end: number,
): Promise<Batch> {
  const { array } = parent.spec;
  const indexes = await nextIndexes(services, parent, start.index, count, end);
  const awaited = await awaitedByIndex(services, parent, indexes);
  const reader = array.each && new ItemReader(services, parent, start.position);
  const { chunk, count: itemCount = 0 } = array.each ?? {};
  const children: Job[] = [];
  let next = start.index;
  for (const [place, index] of indexes.entries()) {
    // A rerun of failures passes over the items of the children that had succeeded.
    await reader?.skip((index - next) * (chunk ?? 1));
    next = index + 1;
    const items =
      reader && chunk ? { position: reader.position, count: Math.min(chunk, itemCount - index * chunk) } : undefined;
    if (items) await reader?.skip(items.count);
    const item = items ? undefined : await reader?.next();
    const child = newChild(parent, index, { variables: variablesOf(array, index, item), items }, services.clock.now());
    children.push(awaited[place]?.length ? awaiting(child, awaited[place]) : child);
  }
  return { start, end: { index: next, position: reader?.position ?? 0 }, indexes, children };
}

/** The parent's record must list these children as open. */
export async function makeChildren(services: Services, parent: ArrayParent, children: Job[]): Promise<void> {
  const asWanted = (child: Job) =>
    stopsChildren(parent) ? stopRequested(child, services.clock.now(), stopCauseOf(parent)) : child;
  await createChildren(services, children.map(asWanted));
}

/** Makes the children that an earlier advance opened and left unmade. */
export async function remakeMissing(services: Services, parent: ArrayParent, missing: number[]): Promise<void> {
  const { batchStart, cursor } = parent.progress;
  const now = services.clock.now();
  const children = await planBatch(services, parent, batchStart, cursor.index - batchStart.index, cursor.index).then(
    (batch) => batch.children.filter(({ index = -1 }) => missing.includes(index)),
    (error) => {
      if (!(error instanceof BadList)) throw error;
      const verdict = verdictOf(
        "start_failed",
        "schedule",
        `The array's list of items cannot be read: ${error.message}.`,
      );
      return missing.map((index) => refused(newChild(parent, index, {}, now), verdict, now));
    },
  );
  services.log.info("children made again", { jobId: parent.id, count: children.length });
  await makeChildren(services, parent, children);
}
