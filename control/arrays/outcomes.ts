// Which indexes an array runs, and which of them did not succeed. A rerun of failures runs those of its source.
import { BLOCK_CHILDREN, blockKey, blockOf, EMPTY_BLOCK, outcomesIn, withOutcome } from "../../core/array/outcomes.ts";
import { type ArrayParent, isArray, type Job } from "../../core/job/job.ts";
import type { Reason } from "../../core/verdict/verdict.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { UnreadableRecord } from "../ports/store.ts";

export async function recordOutcomes({ jobs }: Services, parent: ArrayParent, ended: Job[]): Promise<void> {
  const failures = ended.flatMap(({ index = 0, verdict }) =>
    verdict && verdict.reason !== "completed" ? [{ index, reason: verdict.reason }] : [],
  );
  await inParallel([...new Set(failures.map(({ index }) => blockOf(index)))], (block) =>
    jobs.outcomes.upsertUnlessDeleted(blockKey(parent.id, block), EMPTY_BLOCK, (before) =>
      failures
        .filter(({ index }) => blockOf(index) === block)
        .reduce((after, { index, reason }) => withOutcome(after, index, reason), before),
    ),
  );
}

/** The reason of each child in the block that has been counted, and did not complete. */
export async function failuresIn({ jobs }: Services, { id }: ArrayParent, block: number): Promise<Map<number, Reason>> {
  return outcomesIn((await jobs.outcomes.get(blockKey(id, block))) ?? EMPTY_BLOCK, block);
}

/** An array is not deleted for as long as a rerun has it as its source. */
export async function sourceOf({ jobs }: Services, { id, progress }: ArrayParent): Promise<ArrayParent | undefined> {
  const source = progress.source ? await jobs.get(progress.source) : undefined;
  if (progress.source && !isArray(source)) throw new UnreadableRecord("job", id, "the array that it reruns is missing");
  return isArray(source) ? source : undefined;
}

/** Every index of the block that the whole array has, in order. */
export function allIndexesIn({ spec }: ArrayParent, block: number): number[] {
  const first = block * BLOCK_CHILDREN;
  return Array.from({ length: Math.min(BLOCK_CHILDREN, spec.array.count - first) }, (_, place) => first + place);
}

/** The indexes in the block that this array runs itself. */
export async function ownIndexesIn(services: Services, parent: ArrayParent, block: number): Promise<number[]> {
  const source = await sourceOf(services, parent);
  const all = allIndexesIn(parent, block);
  if (!source) return all;
  const failures = await failuresIn(services, source, block);
  const firstUnmade = source.progress.cursor.index;
  const hasUnmade = all.some((index) => index >= firstUnmade);
  const ofSource = new Set(hasUnmade ? await ownIndexesIn(services, source, block) : []);
  return all.filter((index) => (index < firstUnmade ? failures.has(index) : ofSource.has(index)));
}

/** Up to `count` of the array's own indexes, from `from` on and below `end`. */
export async function nextIndexes(
  services: Services,
  parent: ArrayParent,
  from: number,
  count: number,
  end = parent.spec.array.count,
): Promise<number[]> {
  const indexes: number[] = [];
  for (let block = blockOf(from); indexes.length < count && block * BLOCK_CHILDREN < end; block++) {
    indexes.push(...(await ownIndexesIn(services, parent, block)).filter((index) => from <= index && index < end));
  }
  return indexes.slice(0, count);
}
