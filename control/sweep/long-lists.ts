// A sweep takes only so many entries of a list. The entries at its head may stay there for long, because they cannot be
// read, keep failing, or are still waiting for something. They must not hide the entries behind them.
import type { Services } from "../ports/services.ts";
import type { IndexEntry, SweepCursor } from "../ports/store.ts";
import { skipUnreadable } from "../unreadable.ts";

const AT_START: SweepCursor = { format: 1, revision: 0, after: "" };

export interface SweptList {
  /** The name under which the list's cursor is stored. */
  name: string;
  /** The most entries that one sweep takes. */
  most: number;
  read(limit: number, after?: string): Promise<IndexEntry[]>;
}

export interface Share {
  ids: string[];
  isWhole: boolean;
}

/**
 * Gives this sweep's share of the list. A short list is taken whole. Of a long one, half of the share is its head, and the
 * other half goes on from where the last sweep stopped, so that every entry has its turn.
 */
export async function shareOf(services: Services, { name, most, read }: SweptList): Promise<Share> {
  const first = await read(most + 1);
  if (first.length <= most) return { ids: idsOf(first), isWhole: true };

  const { sweepCursors } = services.jobs;
  const half = Math.floor(most / 2);
  const head = first.slice(0, most - half);
  const endOfHead = head.at(-1)?.sortKey ?? "";
  const { after } = (await sweepCursors.get(name).catch(skipUnreadable(services))) ?? AT_START;
  const isPastHead = after > endOfHead;
  const further = await read(half, isPastHead ? after : endOfHead);
  const next = further[half - 1]?.sortKey ?? AT_START.after;
  await sweepCursors.upsert(name, AT_START, (cursor) => ({ ...cursor, after: next })).catch(skipUnreadable(services));
  return { ids: idsOf([...head, ...further]), isWhole: false };
}

const idsOf = (entries: IndexEntry[]) => entries.map(({ id }) => id);
