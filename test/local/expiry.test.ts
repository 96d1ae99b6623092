// dynalite has no time to live, so local mode deletes expired items itself.
import { expect, it } from "vitest";
import { JobTable } from "../../adapters/store/jobs.ts";
import { systemClock } from "../../core/clock.ts";
import { DAY, epochSeconds } from "../../core/units.ts";
import { openDatabase } from "../../local/database.ts";
import { scratchFolder } from "../support/scratch.ts";

it("keeps an expired idempotency key that is used again while the expired items are being deleted", async () => {
  let now = Date.now();
  const database = await openDatabase(scratchFolder("table"), { ...systemClock, now: () => now });
  const jobs = new JobTable(database);
  const useKey = async (jobId) => {
    const record = { format: 1, revision: 0, jobId, fingerprint: "same", expiresAt: epochSeconds(now + 7 * DAY) };
    return (await jobs.useIdempotencyKey("key", record)).jobId;
  };
  // These expire first, so the key's turn comes only long after it has been listed.
  for (let index = 0; index < 500; index++) await jobs.noteDeleted(`${index}`, epochSeconds(now) + index);
  await useKey("first");
  now += 8 * DAY;

  const deletion = database.deleteExpired();
  while (await jobs.wasDeleted("0")) await new Promise(setImmediate);
  expect([await useKey("second"), await jobs.wasDeleted("499")]).toEqual(["second", true]);
  await deletion;
  expect([await useKey("third"), await jobs.wasDeleted("499")]).toEqual(["second", false]);
});
