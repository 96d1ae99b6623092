// A wait with a time limit ends a job only on what Berth has seen lately, and not on what it saw before its own outage.
import { describe, expect, it } from "vitest";
import { DAY, HOUR, MINUTE } from "../../core/units.ts";
import { addOwnFleet, submit } from "./users/users.ts";
import { World } from "./world.ts";

const hoursOf = ({ submittedAt, finishedAt }) => Math.floor((Date.parse(finishedAt) - Date.parse(submittedAt)) / HOUR);

async function fillDisk(machine, ms) {
  machine.othersBytes = machine.diskBytes;
  await machine.world.time.sleep(ms);
  machine.othersBytes = 0;
}

/** The job's only host has a fault for `faultMs`. As soon as the job is waiting for it, Berth goes down for `outageMs`. */
async function waitThroughOutage(breakHost, { faultMs, outageMs }) {
  const world = new World(1);
  const story = async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    void breakHost(machine, faultMs);
    await world.time.sleep(10 * MINUTE);
    const job = await submit(world, {});
    await world.until(() => job.record.waiting?.reason === "out_of_service");
    world.faults.beginOutage("Lambda", outageMs);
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
  it("runs if the fault ends during an outage of Berth's", async () => {
    const { verdict } = await waitThroughOutage(breakHost, { faultMs: 30 * MINUTE, outageMs: 2 * HOUR });
    expect(verdict.reason).toBe("completed");
  });

  it("ends soon after the outage if the fault has lasted", async () => {
    const record = await waitThroughOutage(breakHost, { faultMs: DAY, outageMs: 2 * HOUR });
    expect([record.verdict.reason, hoursOf(record)]).toEqual([reason, 2]);
  });

  it("ends on time if Berth has no outage", async () => {
    const record = await waitThroughOutage(breakHost, { faultMs: DAY, outageMs: 0 });
    expect([record.verdict.reason, hoursOf(record)]).toEqual([reason, waitHours]);
  });
});
