// A sweep takes only so many entries of a list. The entries at its head may stay there for long, because they cannot be
// read, keep failing, or are still waiting for something. They must not hide the entries behind them.
import { CHARGES, type SweptList } from "../../core/stack/table.ts";
import type { Services } from "../ports/services.ts";
import type { IndexEntry, Range, SweepCursor } from "../ports/store.ts";
import { skipUnreadable } from "../unreadable.ts";

const AT_TAIL: SweepCursor = { format: 1, revision: 0 };

export interface Share {
  ids: string[];
  isWhole: boolean;
}

/**
 * Gives this sweep's share of the list: at most `most` of the entries that sort `below` the given key. A short list is taken
 * whole. Of a long one, half of the share is its head, and the other half goes on from where the last sweep stopped, so
 * that every entry has its turn. That half moves from the tail to the head, since it might never catch up with a tail that grows.
 */
export async function shareOf(
  services: Services,
  list: SweptList | typeof CHARGES,
  most: number,
  below?: string,
): Promise<Share> {
  const { jobs, costs } = services;
  const read = (range: Range) => (list === CHARGES ? costs.uncounted(range) : jobs.listed(list, range));
  const first = await read({ limit: most + 1, below });
  if (first.length <= most) return { ids: idsOf(first), isWhole: true };

  const half = Math.floor(most / 2);
  const head = first.slice(0, most - half);
  const endOfHead = head.at(-1)?.sortKey ?? "";
  const { stoppedAt } = (await jobs.sweepCursors.get(list).catch(skipUnreadable(services))) ?? AT_TAIL;
  const [from] = [stoppedAt, below].filter((bound) => bound !== undefined).sort();
  const page = await read({ limit: half, below: from, descending: true });
  const others = page.filter(({ sortKey }) => sortKey > endOfHead);
  const moved = (cursor: SweepCursor) => ({ ...cursor, stoppedAt: others[half - 1]?.sortKey });
  await jobs.sweepCursors.upsert(list, AT_TAIL, moved).catch(skipUnreadable(services));
  return { ids: idsOf([...head, ...others]), isWhole: false };
}

const idsOf = (entries: IndexEntry[]) => entries.map(({ id }) => id);
