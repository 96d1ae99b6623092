// No job holds up an unrelated one, and owners take turns.
import { expect, it } from "vitest";
import { GiB, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { awsError } from "./aws/errors.ts";
import { addOwnFleet, applyOwnFleet, clientOf, runToEnd, submit, submitMany } from "./users/users.ts";
import { World } from "./world.ts";

const quickPulls = { latencies: { pull: [5, 20] } };
const reasonOf = ({ record }) => record.verdict?.reason;
const placedAt = ({ record }) => Date.parse(record.attempts[0]?.placedAt);
const untilEnded = (world, jobs) => world.until(() => jobs.every(({ record }) => record.verdict));

/** Six jobs that must each wait for the one before, since every job is looked at once when it is submitted. */
async function sixInTurn(world, traits) {
  const began = world.time.now();
  const jobs = await submitMany(world, 6, () => ({ cpus: 4, seconds: 1, ...traits }));
  await untilEnded(world, jobs);
  expect(jobs.map(reasonOf)).toEqual(Array(6).fill("completed"));
  expect(jobs.map(placedAt)).toEqual(jobs.map(placedAt).sort());
  return world.time.now() - began;
}

it("runs jobs for an idle fleet at once and in order, behind a deep queue for a busy one", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await Promise.all([addOwnFleet(world, [{}], "busy"), addOwnFleet(world, [{}], "idle")]);
    const alone = await sixInTurn(world, { fleet: "idle" });
    await submitMany(world, 250, () => ({ fleet: "busy", cpus: 4, seconds: 3600 }));
    expect(await sixInTurn(world, { fleet: "idle" })).toBeLessThan(2 * alone);
    // Nor does that queue stand between a list's first page and the one running job.
    expect(await clientOf(world).jobPage({ state: "running" })).toMatchObject({
      jobs: [{ state: "running" }],
      next: null,
    });
  });
});

it("does not keep jobs from an idle host behind slightly larger ones that it could never hold", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}, { memoryBytes: 12 * GiB }]);
    await submitMany(world, 40, () => ({ cpus: 4, memoryGiB: 15, seconds: 3600 }));
    expect(await sixInTurn(world, { memoryGiB: 10 })).toBeLessThan(MINUTE);
  });
});

it("does the same when that host is added later", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await submitMany(world, 30, () => ({ cpus: 4, memoryGiB: 15, seconds: 3600 }));
    const smaller = await submitMany(world, 6, () => ({ cpus: 4, memoryGiB: 10, seconds: 1 }));
    await addOwnFleet(world, [{ memoryBytes: 12 * GiB }], "added");
    await world.time.sleep(2 * MINUTE);
    expect(smaller.map(reasonOf)).toEqual(Array(6).fill("completed"));
  });
});

it("launches for a smaller job while EC2 is short only of the type that those ahead of it need", () => {
  const world = new World(1, quickPulls);
  const launch = world.ec2.launch.bind(world.ec2);
  world.ec2.launch = (request) => {
    if (request.type === "m.xlarge") throw awsError("InsufficientInstanceCapacity", 500);
    return launch(request);
  };
  return world.runWhole({ max: 4, types: ["m.large", "m.xlarge"] }, async () => {
    await submitMany(world, 30, () => ({ memoryGiB: 8 }));
    await world.time.sleep(30 * SECOND);
    const smaller = await submit(world, { memoryGiB: 5 });
    await world.time.sleep(5 * MINUTE);
    expect(reasonOf(smaller)).toBe("completed");
  });
});

it("does not let the small jobs of an owner who holds less starve another's large job", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await submit(world, { seconds: 3600 });
    const small = () => ({ owner: "second", seconds: 60 });
    await submit(world, small());
    const large = await submit(world, { cpus: 3 });
    await submitMany(world, 30, small);
    await world.time.sleep(9 * MINUTE);
    expect(reasonOf(large)).toBe("completed");
  });
});

it("tells a job far back in its lane why it waits without a write, and refuses one that could never fit", () => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{ memoryBytes: 12 * GiB }]);
    const last = (await submitMany(world, 40, () => ({ memoryGiB: 9, seconds: 3600 }))).at(-1);
    const tooLarge = await submit(world, { memoryGiB: 15 });
    await world.time.sleep(2 * SECOND);
    const waiting = {
      reason: "busy",
      message: expect.stringMatching(/^Waiting behind \w{26} and similar jobs: Waiting for room\./),
    };
    const listed = [];
    for await (const job of clientOf(world).jobs(false)) listed.push(job);
    expect([await clientOf(world).job(last.id), listed.find(({ id }) => id === last.id)]).toMatchObject([
      { waiting },
      { waiting },
    ]);
    expect([last.record.revision, reasonOf(tooLarge)]).toEqual([0, "unschedulable"]);
  });
});

it("tells every job of a long lane that moves why it waits, though most of them never store that reason", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{ cpus: 8 }]);
    const jobs = await submitMany(world, 120, () => ({ cpus: 2, seconds: 2 }));
    const messages = new Set();
    const stored = new Set();
    const listWaiting = async () => {
      const waiting = [];
      for await (const job of clientOf(world).jobs(false)) if (job.waiting) waiting.push(job.waiting);
      return waiting;
    };
    while (jobs.filter(({ record }) => record.state === "queued").length > 20) {
      await world.time.sleep(SECOND);
      for (const { id, record } of jobs) if (record.waiting?.reason === "busy") stored.add(id);
      let waiting = await listWaiting();
      // A listing can overlap the pass that moves the reason to another job. The listing after it has to have the reason.
      if (waiting.some(({ reason }) => reason === "dispatch")) waiting = await listWaiting();
      for (const { message } of waiting) messages.add(message.replace(/\w{26}/, "ID").replace(/\..*/, ""));
    }
    expect([...messages].sort()).toEqual([
      "Waiting behind ID and similar jobs: Waiting for room",
      "Waiting for room",
      "Waiting with ID and similar jobs: Waiting for room",
    ]);
    expect(stored.size).toBeLessThan(jobs.length / 2);
  });
});

it("gives each job at the front of a long lane that stands still a reason of its own within a minute", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{ cpus: 16, memoryBytes: 64 * GiB }]);
    await submit(world, { cpus: 16, seconds: 30 });
    const front = (await submitMany(world, 100, () => ({ seconds: 3600 }))).slice(16, 32);
    await world.time.sleep(2 * MINUTE);
    expect(front.map(({ record }) => record.waiting.reason)).toEqual(Array(16).fill("busy"));
  });
});

it("does not show a job far back in its lane the reason that it had when a pass last read that far", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{ cpus: 16, memoryBytes: 64 * GiB }]);
    await submit(world, { cpus: 16, seconds: 30 });
    const queued = (await submitMany(world, 60, () => ({ seconds: 3600 }))).slice(16);
    await world.time.sleep(MINUTE);
    await clientOf(world).drain("own");
    await world.time.sleep(2 * MINUTE);
    const shown = await Promise.all(queued.map(({ id }) => clientOf(world).job(id)));
    expect(queued[20].record.waiting.reason).toBe("busy");
    expect(new Set(shown.map(({ waiting }) => waiting.reason))).toEqual(new Set(["out_of_service"]));
  });
});

it("does not count an outage that is long over against a job that comes to the front during the next", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await clientOf(world).drain("own");
    const [, ...queued] = await submitMany(world, 40, () => ({ cpus: 4, seconds: 3 * 3600 }));
    await world.time.sleep(MINUTE);
    await clientOf(world).drain("own", true);
    await world.time.sleep(2 * HOUR);
    await clientOf(world).drain("own");
    await world.time.sleep(2 * MINUTE);
    for (const { id } of queued.slice(0, 20)) {
      await clientOf(world).stop(id);
      await world.time.sleep(SECOND);
    }
    await world.time.sleep(5 * MINUTE);
    expect(queued.slice(20).map(reasonOf)).toEqual(Array(19).fill(undefined));
    await world.time.sleep(HOUR);
    expect(queued.slice(20).map(reasonOf)).toEqual(Array(19).fill("no_capacity"));
  });
});

it("gives a second owner half of a fleet as room comes free, though the first has queued far more", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}, {}]);
    await submitMany(world, 100, (index) => ({ seconds: 30 + (index % 8) }));
    await submitMany(world, 30, () => ({ owner: "second", seconds: 600 }));
    await world.time.sleep(2 * MINUTE);
    const holders = world.jobs.filter(({ record }) => record.state !== "queued" && !record.verdict);
    expect([holders.filter(({ owner }) => owner === "second").length, world.audit.violations]).toEqual([4, []]);
  });
});

it("ends a whole lane for which no host comes back after one wait, and not after one for each few jobs", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    const [, ...queued] = await submitMany(world, 300, () => ({ cpus: 4, seconds: 3600 }));
    machine.powerOff();
    await world.time.sleep(65 * MINUTE);
    expect(new Set(queued.map(reasonOf))).toEqual(new Set(["no_capacity"]));
  });
});

it("does the same for a lane for which EC2 has no instances", () => {
  const world = new World(1);
  return world.runWhole({ max: 1, types: ["m.large"] }, async () => {
    const [first, ...queued] = await submitMany(world, 250, (index) => ({ cpus: 2, seconds: index === 0 ? 3600 : 1 }));
    await world.until(() => first.record.state === "running");
    world.faults.beginOutage("capacity", 3 * HOUR);
    world.ec2.end(world.ec2.alive[0], "Client.UserInitiatedShutdown");
    await world.time.sleep(65 * MINUTE);
    expect(new Set(queued.map(reasonOf))).toEqual(new Set(["no_capacity"]));
  });
});

it("does not keep an instance for the job that it was launched for, once that job has outgrown it", () => {
  const world = new World(1, quickPulls);
  return world.runWhole({ max: 4, idleSeconds: 600 }, async () => {
    const grower = await submit(world, { memoryGiB: 6, usesGiB: 10, mostMemoryGiB: 48 });
    await world.until(() => grower.record.attempts.length === 1 && grower.record.waiting?.reason === "launching");
    const job = await runToEnd(world, { memoryGiB: 6, priority: 10 });
    expect(job.record.attempts[0].host).toBe(grower.record.attempts[0].host);
    expect(placedAt(job) - Date.parse(job.record.submittedAt)).toBeLessThan(SECOND);
  });
});

it("places a job that has room while EC2 is slow to launch for another", () => {
  const world = new World(1, { latencies: { ec2: [10 * SECOND, 10 * SECOND] } });
  return world.runWhole({ max: 10 }, async () => {
    await addOwnFleet(world, [{}]);
    await submitMany(world, 5, () => ({ fleet: "cloud", cpus: 4 }));
    await world.time.sleep(SECOND);
    const job = await runToEnd(world, { fleet: "own" });
    expect(placedAt(job) - Date.parse(job.record.submittedAt)).toBeLessThan(SECOND);
  });
});

it("runs a job on a fleet that the index does not show yet", () => {
  const world = new World(1, { latencies: { index: [20 * SECOND, 20 * SECOND] } });
  return world.runWhole(undefined, async () => {
    await applyOwnFleet(world, [{}]);
    expect(reasonOf(await runToEnd(world, { fleet: "own" }))).toBe("completed");
  });
});

it("makes a retry in 2 s, and one in 4 s, without waiting for the sweep", () => {
  const world = new World(1, quickPulls);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const { record } = await runToEnd(world, { seconds: 0, failingRuns: 3, retry: { events: ["error"], attempts: 4 } });
    const pauseBefore = (index) =>
      Date.parse(record.attempts[index].placedAt) - Date.parse(record.attempts[index - 1].closedAt);
    expect([2, 3].map((index) => Math.floor(pauseBefore(index) / SECOND))).toEqual([2, 4]);
  });
});
