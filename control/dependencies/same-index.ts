// An array that depends on another by `same_index` follows it: it makes a child only once the other array has made its
// own of that index. So each child has a record to wait for, and neither array has more children open than it needs.
import { childNameOf } from "../../core/array/ids.ts";
import { unmadeChildOf } from "../../core/array/parent.ts";
import { countUnmade } from "../../core/array/progress.ts";
import type { AwaitedJob } from "../../core/dependency/awaited.ts";
import { verdictAfter } from "../../core/dependency/release.ts";
import { awaitedIn, waitingFor } from "../../core/dependency/waiting.ts";
import { type ArrayParent, isArray, type Waiting } from "../../core/job/job.ts";
import type { Verdict } from "../../core/verdict/verdict.ts";
import { holderIdsOf } from "../arrays/outputs.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";

export interface Lead {
  /** The first index for which no child can be made yet. */
  end: number;
  /** Why, if that is the very next index. */
  heldBack?: Waiting;
  /** The verdict on all the children that are left, if the other array has ended without making theirs. */
  verdictOnRest?: Verdict;
}

export async function leadOf(services: Services, parent: ArrayParent): Promise<Lead> {
  const next = parent.progress.cursor.index;
  const lead: Lead = { end: parent.spec.array.count };
  for (const entry of awaitedIn(parent.spec, true)) {
    const other = await services.jobs.get(entry.id);
    // A step is missing only while its pipeline is being made. Any other array is kept for this one.
    const reached = isArray(other) ? other.progress.cursor.index : 0;
    const hasMadeAll = isArray(other) ? !!other.verdict || countUnmade(other.progress) === 0 : !parent.step;
    if (!hasMadeAll) lead.end = Math.min(lead.end, reached);
    if (!hasMadeAll && reached <= next) lead.heldBack = waitingFor([{ ...entry, name: childNameOf(entry.name, next) }]);
    if (isArray(other) && other.verdict && !other.progress.source && reached <= next)
      lead.verdictOnRest ??= verdictAfter(entry, { id: entry.id, job: unmadeChildOf(other), missingOutputs: [] });
  }
  return lead;
}

/** For each of these indexes, the children of other arrays that its child waits for. */
export async function awaitedByIndex(
  services: Services,
  parent: ArrayParent,
  indexes: number[],
): Promise<AwaitedJob[][]> {
  const ofArrays = await inParallel(awaitedIn(parent.spec, true), async (entry) => {
    const other = await services.jobs.get(entry.id);
    const ids = isArray(other) ? await holderIdsOf(services, other, indexes) : [];
    return indexes.map((index, place) => ({
      ...entry,
      id: ids[place] ?? entry.id,
      name: childNameOf(entry.name, index),
    }));
  });
  return indexes.map((_, place) => ofArrays.flatMap((entries) => entries[place] ?? []));
}

/** This is only a hint. The sweep advances those arrays too. */
export async function wakeFollowers({ jobs, queues }: Services, { id, hasDependants }: ArrayParent): Promise<void> {
  const { following = [] } = (hasDependants && (await jobs.dependants.get(id))) || {};
  await inParallel(following, (other) => queues.advance(other));
}
