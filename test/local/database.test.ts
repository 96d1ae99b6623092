import { randomBytes } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Items } from "../../adapters/store/items.ts";
import { systemClock } from "../../core/clock.ts";
import { KiB, MiB } from "../../core/units.ts";
import { openDatabase } from "../../local/database.ts";
import { scratchFolder } from "../support/scratch.ts";

const bytesIn = (folder) =>
  readdirSync(folder).reduce(
    (sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0),
    0,
  );

it.each([
  ["reads to the end of its list", 10],
  ["stops at its limit", 1],
])("keeps no old version of an item on disk for a query that %s", async (_, limit) => {
  const folder = scratchFolder("database");
  const items = new Items(await openDatabase(folder, systemClock), "thing");
  const itemOf = (id, revision, record = "{}") => ({ record, attributes: { kind: "thing", sortId: id, revision } });
  for (const id of ["a", "b", "c"]) await items.create(id, itemOf(id, 0));

  // These versions come to 64 MiB, which LevelDB cannot compress.
  for (let revision = 0; revision < 256; revision++) {
    await items.replace("a", itemOf("a", revision + 1, randomBytes(192 * KiB).toString("base64")), revision);
    expect(await items.query({ index: "byKind", partition: "thing", limit })).toHaveLength(Math.min(limit, 3));
  }
  // LevelDB lets a few files of 4 MiB gather before it merges them.
  await expect.poll(() => bytesIn(folder)).toBeLessThan(32 * MiB);
});
