// A wait with a time limit ends a job only on what Berth has seen lately, and not on what it saw before its own outage.
import { describe, expect, it } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { addOwnFleet, applyOwnFleet, runToEnd, submit, submitMany } from "./users/users.ts";
import { World } from "./world.ts";

const hoursOf = ({ submittedAt, finishedAt }) => Math.round((Date.parse(finishedAt) - Date.parse(submittedAt)) / HOUR);

async function fillDisk(machine, ms) {
  machine.othersBytes = machine.diskBytes;
  await machine.world.time.sleep(ms);
  machine.othersBytes = 0;
}

/** The job's only host has a fault for `faultMs`. As soon as the job is waiting for it, Berth goes down for `outageMs`. */
async function waitThroughOutage(breakHost, { faultMs, outageMs, afterOutage }) {
  const world = new World(1);
  const story = async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    void breakHost(machine, faultMs);
    await world.time.sleep(10 * MINUTE);
    const job = await submit(world, {});
    await world.until(() => job.record.waiting?.reason === "out_of_service");
    world.faults.beginOutage("Lambda", outageMs);
    void world.time.sleep(outageMs).then(() => afterOutage?.(machine));
    await world.until(() => job.record.verdict, MINUTE);
    return job.record;
  };
  return world.run(undefined, story, 2 * DAY);
}

describe.each([
  ["does not answer", (machine, ms) => machine.cutOff(ms), "no_capacity", 1],
  ["has no engine", ({ engine }, ms) => engine.restart(ms), "no_capacity", 1],
  ["has a full disk", fillDisk, "disk_full", 0],
])("a job whose only host %s", (_, breakHost, reason, waitHours) => {
  it.each([2, 25])("runs if the fault ends during an outage of Berth's that lasts %i hours", async (hours) => {
    const { verdict } = await waitThroughOutage(breakHost, { faultMs: 30 * MINUTE, outageMs: hours * HOUR });
    expect(verdict.reason).toBe("completed");
  });

  it("waits once more after the outage if the fault has lasted", async () => {
    const record = await waitThroughOutage(breakHost, { faultMs: DAY, outageMs: 2 * HOUR });
    expect([record.verdict.reason, hoursOf(record)]).toEqual([reason, 2 + waitHours]);
  });

  it("ends on time if Berth has no outage", async () => {
    const record = await waitThroughOutage(breakHost, { faultMs: DAY, outageMs: 0 });
    expect([record.verdict.reason, hoursOf(record)]).toEqual([reason, waitHours]);
  });
});

it("runs a job whose host answers only some minutes after Berth's outage, as when a laptop wakes before its VPN", async () => {
  const { verdict } = await waitThroughOutage((machine, ms) => machine.cutOff(ms), {
    faultMs: 30 * MINUTE,
    outageMs: 2 * HOUR,
    afterOutage: (machine) => machine.cutOff(5 * MINUTE),
  });
  expect(verdict.reason).toBe("completed");
});

it("ends a whole lane of mixed sizes after two waits if every dial fails at Berth's own end", async () => {
  const world = new World(1);
  const story = async () => {
    for (const machine of await addOwnFleet(world, [{}, {}])) {
      Object.assign(machine, { dialFault: "ours" }).cutOff(DAY);
      await world.time.sleep(6 * MINUTE);
    }
    const jobs = await submitMany(world, 300, (index) => ({ memoryGiB: 7.5 - index / 128 }));
    await world.until(() => jobs.every(({ record }) => record.verdict), MINUTE);
    return jobs.map(({ record }) => `${record.verdict.reason} after ${hoursOf(record)} hours`);
  };
  expect(new Set(await world.run(undefined, story, DAY))).toEqual(new Set(["no_capacity after 2 hours"]));
});

it.each([
  ["ours", 2, /^A check failed at Berth's own end/],
  ["network", 1, /^Fix the host/],
])("blames a new host that cannot be enrolled only if the fault is its own: %s", async (dialFault, hours, hint) => {
  const world = new World(1);
  const story = async () => {
    const [machine] = await applyOwnFleet(world, [{}]);
    Object.assign(machine, { dialFault }).cutOff(DAY);
    await world.time.sleep(MINUTE);
    return runToEnd(world, {}, MINUTE);
  };
  const { record } = await world.run(undefined, story, DAY);
  expect([hoursOf(record), record.verdict.hint]).toEqual([hours, expect.stringMatching(hint)]);
});

it("ends a job after a second wait of a day if Berth can never dial its host", async () => {
  const world = new World(1);
  const story = async () => {
    await applyOwnFleet(world, [{}]);
    world.faults.beginOutage("Parameter Store", 2 * DAY);
    await world.time.sleep(SECOND);
    return runToEnd(world, {}, MINUTE);
  };
  const { record } = await world.run(undefined, story, 2 * DAY);
  expect([record.verdict.reason, hoursOf(record)]).toEqual(["no_capacity", 25]);
});

it("gives a job up after a day of launches that are throttled, though their refusals are noted far apart", async () => {
  const world = new World(1);
  world.faults.beginOutage("launches", 3 * DAY);
  const { record } = await world.run({ max: 2 }, () => runToEnd(world, {}, MINUTE), 3 * DAY);
  expect([record.verdict.reason, hoursOf(record)]).toEqual(["provision_failed", 24]);
});
