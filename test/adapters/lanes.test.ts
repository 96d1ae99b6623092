import fc from "fast-check";
import { expect, it } from "vitest";
import { LaneIndex } from "../../adapters/store/lanes.ts";
import { batchSizes } from "../../core/limits.ts";

/** An index with lanes of these lengths. It counts the entries that it gives. */
function indexOf(lengths) {
  const keys = lengths.flatMap((length, lane) => Array.from({ length }, (_, n) => `100_${lane}#${1000 + n}`)).sort();
  const items = {
    given: 0,
    async query({ after = "", limit }) {
      const page = keys.filter((key) => key > after).slice(0, limit);
      items.given += page.length;
      return page.map((sortKey) => ({ id: sortKey.split("#")[1], sortKey }));
    },
  };
  return { items, lanes: new LaneIndex(items) };
}

it("gives the first jobs of every lane, and says which lanes have more", async () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 60 }), { maxLength: 25 });
  await fc.assert(
    fc.asyncProperty(lengths, fc.integer({ min: 1, max: 16 }), async (wanted, depth) => {
      const fronts = await indexOf(wanted).lanes.fronts(depth);
      const firstIds = (length) => Array.from({ length: Math.min(length, depth) }, (_, n) => String(1000 + n));
      expect(
        Object.fromEntries(fronts.map(({ lane, entries, hasMore }) => [lane, [entries.map(({ id }) => id), hasMore]])),
      ).toEqual(Object.fromEntries(wanted.map((length, lane) => [`100_${lane}`, [firstIds(length), length > depth]])));
    }),
  );
});

it("reads no more of long lanes than of short ones", async () => {
  const [short, long] = [indexOf([20, 20, 20]), indexOf([5000, 5000, 5000])];
  await Promise.all([short, long].map(({ lanes }) => lanes.fronts(16)));
  expect(long.items.given).toBe(short.items.given);
});

it("takes turns at more lanes than one pass can read, and misses none", async () => {
  const count = 1.5 * batchSizes.lanes;
  const { lanes } = indexOf(Array(count).fill(1));
  const scans = [await lanes.fronts(16), await lanes.fronts(16)];
  expect(scans[0].length).toBeLessThan(count);
  expect(scans.flat().length).toBe(count);
  expect(new Set(scans.flat().map(({ lane }) => lane)).size).toBe(count);
});
