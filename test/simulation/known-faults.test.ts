// Faults of the queue and the records that Berth still has. Each scenario gives its outcome, and its test holds the
// right one. `knownFault` fails once the two agree, so that whoever fixes a fault must make its test a plain one.
import { isDeepStrictEqual } from "node:util";
import { expect, it } from "vitest";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { addOwnFleet, applyOwnFleet, runToEnd, stop, submit } from "./users/users.ts";
import { World } from "./world.ts";

/** `today` is what happens now, so that a scenario which breaks for another reason does not pass for the fault. */
function knownFault(name, { right, today }, scenario) {
  it(`KNOWN TO FAIL: ${name}`, async () => {
    const outcome = await scenario();
    expect(isDeepStrictEqual(outcome, right), "This fault is fixed. Make its test a plain one.").toBe(false);
    expect(outcome).toEqual(today);
  });
}

const reasonOf = ({ record }) => record.verdict?.reason;

/** Changes a job's stored record, as another writer would have. */
function rewrite({ table }, job, change) {
  const item = table.items.get(`job#${job.id}`);
  table.items.set(item.pk, { ...item, record: JSON.stringify({ ...JSON.parse(item.record), ...change }) });
}

knownFault("jobs for an idle fleet run at once, behind a deep queue for a busy one", { right: 6, today: 0 }, () => {
  const world = new World(1);
  return world.run(undefined, async () => {
    await Promise.all([addOwnFleet(world, [{}], "busy"), addOwnFleet(world, [{}], "idle")]);
    for (let count = 0; count < 250; count++) await submit(world, { fleet: "busy", cpus: 4, seconds: 3600 });
    // Each is dispatched once by its own hint, and so they must have to wait for room.
    const blocker = await submit(world, { fleet: "idle", cpus: 4, seconds: 30 });
    await world.until(() => blocker.record.state === "running");
    const jobs = await Promise.all(Array.from({ length: 6 }, () => submit(world, { fleet: "idle", seconds: 1 })));
    await world.time.sleep(3 * MINUTE);
    return jobs.filter((job) => reasonOf(job) === "completed").length;
  });
});

knownFault("a job whose attempts outgrow one item still ends", { right: "oom_killed", today: undefined }, () => {
  const world = new World(1);
  const outputs = Array.from({ length: 20 }, (_, index) => `${"o".repeat(990)}-${index}`);
  return world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const traits = { memoryGiB: 1 / 64, growth: 1.1, mostMemoryGiB: 1, usesGiB: 2, outputs, makesOutputs: false };
    const job = await submit(world, traits);
    await world.time.sleep(HOUR);
    return reasonOf(job);
  });
});

knownFault("a record that cannot be read holds up no other job", { right: "completed", today: undefined }, () => {
  const world = new World(1);
  return world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await submit(world, { cpus: 3, seconds: 3600 });
    rewrite(world, await submit(world, { cpus: 3 }), { attempts: "damaged" });
    await world.time.sleep(MINUTE);
    const job = await submit(world, { cpus: 0.5 });
    await world.time.sleep(10 * MINUTE);
    return reasonOf(job);
  });
});

knownFault(
  "a job runs on a fleet that the index does not show yet",
  { right: "completed", today: "unschedulable" },
  () => {
    const world = new World(1, { latencies: { index: [20 * SECOND, 20 * SECOND] } });
    return world.run(undefined, async () => {
      await applyOwnFleet(world, [{}]);
      return reasonOf(await runToEnd(world, { fleet: "own" }));
    });
  },
);

knownFault("jobs outlive a security group that shuts Berth out for ten minutes", { right: 3, today: 0 }, () => {
  const world = new World(1);
  return world.run({ max: 3, types: ["m.large"] }, async () => {
    const jobs = await Promise.all([1, 2, 3].map(() => submit(world, { cpus: 2, seconds: 1800 })));
    await world.until(() => jobs.every(({ record }) => record.state === "running"));
    for (const machine of world.machines.values()) machine.blockDials(10 * MINUTE);
    await world.settle();
    return jobs.filter((job) => reasonOf(job) === "completed").length;
  });
});

knownFault("a retry in 2 s, and one in 4 s, do not wait for the sweep", { right: true, today: false }, () => {
  const world = new World(1, { latencies: { pull: [5, 20] } });
  return world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const { record } = await runToEnd(world, { seconds: 0, failingRuns: 3, retry: { events: ["error"], attempts: 4 } });
    const pauseBefore = (index) =>
      Date.parse(record.attempts[index].placedAt) - Date.parse(record.attempts[index - 1].closedAt);
    return pauseBefore(2) < 4 * SECOND && pauseBefore(3) < 6 * SECOND;
  });
});

knownFault("a write keeps the fields that a newer release has added", { right: "kept", today: undefined }, () => {
  const world = new World(1);
  return world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const job = await submit(world, { seconds: 600 });
    await world.until(() => job.record.state === "running");
    rewrite(world, job, { fromNewerRelease: "kept" });
    await stop(world, job);
    return job.record.fromNewerRelease;
  });
});
