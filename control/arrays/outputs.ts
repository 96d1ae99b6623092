// An array's outputs are its children's. A rerun of failures also has those of the children that had succeeded before.
import { childIdOf } from "../../core/array/ids.ts";
import { blockOf } from "../../core/array/outcomes.ts";
import type { Job, Parent } from "../../core/job/job.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { ownIndexesIn, sourceOf } from "./outcomes.ts";

/** The children that hold the outputs for these indexes, in their order. The indexes must be in one block. */
export async function childrenWithOutputs(services: Services, parent: Parent, indexes: number[]): Promise<Job[]> {
  const holders = new Map<number, string>();
  let array: Parent | undefined = parent;
  for (; array && holders.size < indexes.length; array = await sourceOf(services, array)) {
    const own = new Set(await ownIndexesIn(services, array, blockOf(indexes[0] ?? 0)));
    for (const index of indexes) if (own.has(index) && !holders.has(index)) holders.set(index, array.id);
  }
  const ids = indexes.map((index) => childIdOf(holders.get(index) ?? parent.id, index));
  return services.jobs.getAll(ids, skipUnreadable(services));
}
