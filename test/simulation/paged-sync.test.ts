// What a shim makes of a sync that reads its reports a page at a time.
import { expect, it } from "vitest";
import { SECOND } from "../../core/units.ts";
import { timing } from "../../shim/timing.ts";
import { addOwnFleet, submit } from "./users/users.ts";
import { World } from "./world.ts";

it.each([
  { page: "a first page", after: undefined, ringsAgain: false },
  { page: "a later page", after: "Z", ringsAgain: true },
])("after it has given $page, a shim rings again for its news: $ringsAgain", async ({ after, ringsAgain }) => {
  const world = new World(1);
  const ringsAfterPage = await world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const job = await submit(world, { seconds: 10, lineSeconds: 0 });
    await world.until(() => job.record.state === "running");
    const [machine] = world.machines.values();

    // No ring is answered, so the only sync is the one that this test makes after the job's end.
    let rings = 0;
    world.ring = async () => rings++;
    await world.time.sleep(12 * SECOND);
    await machine.call("sync", { cursor: 1, waitMs: 0, page: { maxBytes: 1, after } });
    const ringsBefore = rings;
    await world.time.sleep(timing.doorbell.answerMs + SECOND);
    return rings - ringsBefore;
  });
  expect(ringsAfterPage > 0).toBe(ringsAgain);
});
