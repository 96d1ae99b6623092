// What an admin does with teams, and some stories of teams that share a fleet.
import { GiB, HOUR, MINUTE, SECOND } from "../../../core/units.ts";
import { addOwnFleet, clientOf, submit, untilAccepted } from "./users.ts";

/** `teams` are team files. Memory is in GB, as a bare number. */
export async function applyTeams(world, teams) {
  for (const team of teams) {
    // A change that is on its way may already be in force, so the audit allows for both until it has been answered.
    world.audit.teams.changing.add(team.name);
    await untilAccepted(world, async () => ({ id: (await clientOf(world).applyTeam(team)).name }));
    world.note("an admin has applied", JSON.stringify(team));
    world.audit.teams.applied.set(team.name, team);
    world.audit.teams.changing.delete(team.name);
  }
}

/** Every job of a seed fits these limits by itself. */
export function randomTeams(chance) {
  const limits = () => ({
    jobs: chance.pick([undefined, 1, 2, 4]),
    cpu: chance.pick([undefined, 16]),
    gpu: chance.pick([undefined, 4]),
    memory: chance.pick([undefined, 48]),
  });
  const member_limits = chance.pick([{}, limits()]);
  return [
    { name: "red", members: ["user", "third"], weight: chance.pick([1, 3]), limits: limits(), member_limits },
    { name: "blue", members: ["second"], limits: chance.pick([{}, limits()]) },
  ];
}

const RED_AND_BLUE = [
  { name: "red", members: ["user"], weight: 2 },
  { name: "blue", members: ["second"] },
];

const submitAll = (world, count, traitsOf) =>
  Promise.all(Array.from({ length: count }, () => submit(world, traitsOf())));
const hasHost = ({ record }) => record.attempts.length > 0 && !record.verdict;

/**
 * Two teams keep 12 CPUs busy. The lighter team came first, has the higher priority, and has two members. Gives the ratio of
 * the CPUs that they held.
 */
export async function shareByWeight(world, seconds = 60) {
  const { chance, time, audit } = world;
  await applyTeams(world, [RED_AND_BLUE[0], { name: "blue", members: ["second", "third"] }]);
  const length = () => chance.between(seconds / 2, 1.5 * seconds);
  const blue = await submitAll(world, 32, () => ({
    owner: chance.pick(["second", "third"]),
    priority: 50,
    seconds: length(),
  }));
  const red = await submitAll(world, 40, () => ({ seconds: length() }));
  await world.until(() => blue.filter(({ record }) => record.verdict).length >= 12);
  const held = [0, 0];
  const isBusy = (jobs) => jobs.some(({ record }) => record.state === "queued");
  for (; isBusy(red) && isBusy(blue); await time.sleep((seconds * SECOND) / 30))
    for (const [index, jobs] of [red, blue].entries()) held[index] += jobs.filter(hasHost).length;
  const ratio = held[0] / held[1];
  if (!(Math.abs(ratio / 2 - 1) <= 0.1))
    audit.fail("late", `Teams with weights of 2 and 1 held room as ${ratio} to 1.`);
  return ratio;
}

/** On one host of 4 CPUs, a team that always holds one of them wants the other three, which small jobs keep taking. */
export async function largeAmongSmall(world) {
  const { chance, time, audit } = world;
  await applyTeams(world, [{ ...RED_AND_BLUE[0], weight: 1 }, RED_AND_BLUE[1]]);
  const small = () => ({ owner: "second", seconds: chance.between(60, 120) });
  await submit(world, { seconds: (30 * MINUTE) / SECOND });
  await submitAll(world, 16, small);
  await time.sleep(10 * SECOND);
  const large = await submit(world, { cpus: 3 });
  const began = time.now();
  await world.until(() => large.record.attempts.length > 0);
  if (time.now() - began > 11 * MINUTE) audit.fail("late", `${large.id} was starved by another team's small jobs.`);
}

/**
 * One host of 4 CPUs has a long queue of small jobs, and then somebody else submits a large one. The room that is set aside
 * for that job stands idle, so the job must really get it. With `holdsSome`, its owner already has one of the CPUs. With
 * `waitsElsewhere`, its owner also has an older job, which is waiting for another fleet.
 */
export async function largeBehindOlderSmall(
  world,
  { hasTeams = world.chance.happens(0.5), holdsSome = world.chance.happens(0.5), waitsElsewhere = false } = {},
) {
  const { chance, time, audit } = world;
  if (hasTeams) await applyTeams(world, [{ ...RED_AND_BLUE[0], weight: 1 }, RED_AND_BLUE[1]]);
  if (holdsSome) await submit(world, { seconds: (20 * MINUTE) / SECOND });
  if (waitsElsewhere) {
    await addOwnFleet(world, [{}], "other");
    await submit(world, { owner: "third", fleet: "other", cpus: 4, seconds: (20 * MINUTE) / SECOND });
  }
  await submitAll(world, 40, () => ({ owner: "second", fleet: "own", seconds: chance.between(50, 60) }));
  if (waitsElsewhere) await submit(world, { fleet: "other" });
  await time.sleep(20 * SECOND);
  const large = await submit(world, { fleet: "own", cpus: holdsSome ? 3 : 4 });
  const began = time.now();
  await world.until(() => large.record.attempts.length > 0);
  // An owner who holds nothing waits only for the running jobs. Any other is first passed over for five minutes.
  if (time.now() - began > (holdsSome ? 9 * MINUTE : 75 * SECOND))
    audit.fail("late", `Room stood idle for ${large.id}, and older jobs took it again.`);
}

/**
 * Red holds its third of a host, and a third team holds very little. So red's turn comes while blue holds more than red,
 * and room is set aside for red's large job. Blue takes that room again each time that it comes to hold less.
 */
export async function largeOfTeamWithItsShare(world) {
  const { chance, time, audit } = world;
  const seconds = (30 * MINUTE) / SECOND;
  await addOwnFleet(world, [{ cpus: 6, memoryBytes: 64 * GiB }], "wide");
  await applyTeams(world, [{ ...RED_AND_BLUE[0], weight: 1 }, RED_AND_BLUE[1], { name: "green", members: ["third"] }]);
  await submit(world, { fleet: "wide", owner: "third", cpus: 0.5, seconds });
  await submit(world, { fleet: "wide", cpus: 2, seconds });
  await submitAll(world, 60, () => ({ fleet: "wide", owner: "second", cpus: 0.5, seconds: chance.between(60, 80) }));
  await time.sleep(20 * SECOND);
  const large = await submit(world, { fleet: "wide", cpus: 3 });
  const began = time.now();
  await world.until(() => large.record.attempts.length > 0);
  if (time.now() - began > 9 * MINUTE)
    audit.fail("late", `Room stood idle for ${large.id}, and it never got that room.`);
}

/** Two members submit far more than their limits, in several sizes. */
export async function pressOnLimits(world) {
  const { chance, time } = world;
  const limits = { cpu: 5, jobs: 4 };
  await applyTeams(world, [{ name: "red", members: ["user", "third"], limits, member_limits: { cpu: 4 } }]);
  const runUser = async () => {
    await time.sleep(chance.between(0, 2 * MINUTE));
    await submit(world, { owner: chance.pick(["user", "third"]), cpus: chance.pick([0.5, 1, 2, 4]), seconds: 15 });
  };
  await Promise.all(Array.from({ length: 24 }, runUser));
}

/** One long job uses a budget up. A job that comes after that waits until the budget is raised. */
export async function spendBudget(world) {
  const { time, audit, outside } = world;
  const team = { name: "red", members: ["user"], budget: { monthly: 0.02 } };
  await applyTeams(world, [team]);
  // Each job takes a whole instance, which costs $0.10 an hour, so the budget lasts for 12 minutes.
  await submit(world, { cpus: 2, seconds: HOUR / 2 / SECOND });
  await time.sleep(5 * MINUTE);
  await submit(world, { cpus: 2 });
  await time.sleep(12 * MINUTE);
  await submit(world, { cpus: 2 });
  await time.sleep(3 * MINUTE);
  const percents = [...new Set(outside.budgetAlerts.map(({ percent }) => percent))].join();
  if (percents !== "80,100") audit.fail("wrongData", `A budget was used up, and its events were [${percents}].`);
  await applyTeams(world, [{ ...team, budget: { monthly: 100 } }]);
}
