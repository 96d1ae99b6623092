// The stories of teams that the simulation's themes tell, and what usage reads.
import { expect, it } from "vitest";
import { totalsId } from "../../core/cost/totals.ts";
import { DAY, HOUR, MINUTE } from "../../core/units.ts";
import { runUntilMet } from "./run-until-met.ts";
import { largeBehindOlderSmall, largeOfTeamWithItsShare, shareByWeight } from "./users/teams.ts";
import { addOwnFleet, clientOf, endRun, runToEnd, submitMany } from "./users/users.ts";
import { World } from "./world.ts";

it.each([
  ["a large job among another team's small ones", ["verdict: completed"]],
  ["a team at its limits, while passes overlap and die", ["wait: limit", "overlapping pass", "crash"]],
  ["a budget that a running job uses up", ["wait: budget"]],
])("finds nothing wrong with %s", async (theme, wanted) => {
  const { violations, first } = await runUntilMet(theme, wanted);
  expect([violations, first.jobs.length > 2]).toEqual([[], true]);
});

it.each([
  ["another team that holds nothing", { hasTeams: true, holdsSome: false }],
  ["another team that holds some room", { hasTeams: true, holdsSome: true }],
  ["a teammate who holds nothing", { hasTeams: false, holdsSome: false }],
  ["a teammate who holds some room", { hasTeams: false, holdsSome: true }],
  ["another team that also waits for another fleet", { hasTeams: true, holdsSome: false, waitsElsewhere: true }],
  ["a teammate who also waits for another fleet", { hasTeams: false, holdsSome: false, waitsElsewhere: true }],
])("gives the room that has stood idle to the large job of %s, ahead of older jobs", async (_, situation) => {
  const world = new World(1);
  await world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await largeBehindOlderSmall(world, situation);
    await world.settle();
  });
  expect(world.audit.violations).toEqual([]);
});

it("gives the room that has stood idle to the large job of a team that already has its share", async () => {
  const world = new World(1);
  await world.run(undefined, async () => {
    await largeOfTeamWithItsShare(world);
    await world.settle();
  });
  expect(world.audit.violations).toEqual([]);
});

it("keeps two teams to their weights, also with jobs so long that every waiting one is overdue", async () => {
  const world = new World(1);
  const ratio = await world.run(undefined, async () => {
    await addOwnFleet(world, [{}, {}, {}]);
    return shareByWeight(world, (20 * MINUTE) / 1000);
  });
  expect(Math.abs(ratio / 2 - 1)).toBeLessThan(0.1);
});

it("reads the same for usage after many jobs as after one, and agrees with EC2's bill across midnight", async () => {
  const world = new World(1);
  const reads = [];
  const readUsage = async () => {
    await endRun(world);
    const { sweep } = world;
    world.sweep = () => {};
    await world.time.sleep(MINUTE);
    reads.push((await world.meter.during(() => clientOf(world).usage({ since: "30d", by: "name" }))).DynamoDB);
    world.sweep = sweep;
  };
  const story = async () => {
    await runToEnd(world, {});
    await readUsage();
    world.sweep = () => {};
    await world.time.sleep(DAY - HOUR / 2);
    delete world.sweep;
    await submitMany(world, 30, (index) => ({ seconds: index === 0 ? 2400 : 5 }));
    await readUsage();
  };
  await world.run({ max: 2, idleSeconds: 60 }, story, 2 * DAY);
  expect([reads[1], world.table.items.has(`totals#${totalsId(world.time.now(), "name")}`)]).toEqual([reads[0], true]);
  expect(world.audit.violations).toEqual([]);
});
