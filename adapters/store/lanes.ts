// The index of queued jobs is sorted by lane, and then by age. So a lane needs no record that could fall out of step
// with its jobs: a scan reads the first few entries of one lane, and then jumps to the next lane.
import type { IndexEntry, LaneFront, Lanes } from "../../control/ports/store.ts";
import { batchSizes } from "../../core/limits.ts";
import { endOfLane, laneIn, startOfLane } from "../../core/stack/table.ts";
import type { Items } from "./items.ts";

const QUEUED = { index: "byLane", partition: "queued" } as const;

/** Where lanes are short, a page grows up to this many entries, so that one query covers many lanes. */
const LARGEST_PAGE = 1000;

export class LaneIndex implements Lanes {
  readonly #items: Items;
  /** Where the last scan stopped, if there were more lanes than one scan takes. */
  #resumeAfter: string | undefined;

  constructor(items: Items) {
    this.#items = items;
  }

  async front(lane: string, depth: number): Promise<LaneFront> {
    const entries = await this.#items.query({ ...QUEUED, prefix: startOfLane(lane), limit: depth + 1 });
    return frontOf(lane, entries, depth);
  }

  async fronts(depth: number): Promise<LaneFront[]> {
    const lanes = new Map<string, IndexEntry[]>();
    let after = this.#resumeAfter;
    this.#resumeAfter = undefined;
    for (let limit = depth + 1; ; ) {
      const page = await this.#items.query({ ...QUEUED, after, limit });
      for (const entry of page) {
        const lane = laneIn(entry.sortKey);
        const entries = lanes.get(lane) ?? [];
        entries.push(entry);
        lanes.set(lane, entries);
      }
      const last = page[limit - 1];
      if (!last) break;
      const lane = laneIn(last.sortKey);
      const hasEnough = (lanes.get(lane)?.length ?? 0) > depth;
      after = hasEnough ? endOfLane(lane) : last.sortKey;
      limit = hasEnough ? depth + 1 : Math.min(4 * limit, LARGEST_PAGE);
      if (lanes.size > batchSizes.lanes) {
        // The last lane may have been cut short, so it is left to the next scan.
        lanes.delete(lane);
        this.#resumeAfter = startOfLane(lane);
        break;
      }
    }
    return [...lanes].map(([lane, entries]) => frontOf(lane, entries, depth));
  }
}

const frontOf = (lane: string, entries: IndexEntry[], depth: number): LaneFront => ({
  lane,
  entries: entries.slice(0, depth),
  hasMore: entries.length > depth,
});
