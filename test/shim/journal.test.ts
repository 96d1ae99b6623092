import { expect, it } from "vitest";
import { Journal, newState } from "../../shim/attempt/journal.ts";

it("reports a new attempt only once it is on the disk", async () => {
  const saves = [];
  const folder = { stateFile: () => "/state.json", save: () => new Promise((resolve) => saves.push(resolve)) };
  const journal = new Journal("a-1", newState("boot"), { folder, announce: () => 1 });
  const saved = journal.save();
  await expect.poll(() => saves.length).toBe(1);
  expect(journal.published.seq).toBe(0);
  saves[0]();
  await saved;
  expect(journal.published.seq).toBe(1);
});
