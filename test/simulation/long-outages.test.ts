// Trouble of Berth's own that lasts longer than a seed's does, or that comes on top of other trouble.
import { describe, expect, it } from "vitest";
import { isLost, withFailedDial } from "../../core/host/silence.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { ConnectionBroken, StoreBusy, StoreFailure } from "../../transfer/http.ts";
import { awsError } from "./aws/errors.ts";
import { addOwnFleet, runToEnd, submit, submitMany, untilInstancesReady } from "./users/users.ts";
import { World } from "./world.ts";

const untilRunning = (world, jobs) => world.until(() => jobs.every(({ record }) => record.state === "running"));

async function reasonsAtEnd(world, jobs) {
  await world.until(() => jobs.every(({ record }) => record.verdict), MINUTE);
  return jobs.map(({ record }) => record.verdict.reason);
}

const minutesTaken = ({ record }) => (Date.parse(record.finishedAt) - Date.parse(record.submittedAt)) / MINUTE;

describe("hosts that Berth cannot dial", () => {
  // The seed decides whether a dial or a ring comes first after the outage.
  it.each([
    ["Lambda", 6, 1],
    ["table writes", 6, 1],
    ["DynamoDB", 70, 3],
  ])("keep their jobs if they ring all through an outage of %s for %i minutes", async (service, minutes, hosts) => {
    for (const seed of [1, 2, 3, 4]) {
      const world = new World(seed);
      await world.runWhole({ max: hosts, types: ["m.large"] }, async () => {
        const jobs = await submitMany(world, hosts, () => ({ cpus: 2, seconds: (minutes + 40) * 60 }));
        await untilRunning(world, jobs);
        for (const { machine } of world.ec2.alive) machine.blockDials((minutes + 20) * MINUTE);
        await world.time.sleep(8 * MINUTE + seed * 7 * SECOND);
        world.faults.beginOutage(service, minutes * MINUTE);
        expect(await reasonsAtEnd(world, jobs)).toEqual(Array(hosts).fill("completed"));
      });
    }
  });

  it.each([
    ["network", "45 seconds", "completed", 45 * SECOND],
    ["ours", "45 seconds", "completed", 45 * SECOND],
    ["network", "40 minutes", "host_lost", 40 * MINUTE],
    ["ours", "40 minutes", "host_lost", 40 * MINUTE],
  ])("give a laptop that wakes with a fault of kind %s for %s more the reason %s", (dialFault, _, reason, moreMs) => {
    const world = new World(1);
    return world.runWhole(undefined, async () => {
      const machines = await addOwnFleet(world, [{}, {}, {}]);
      const jobs = await submitMany(world, 3, () => ({ cpus: 4, seconds: 4 * 3600 }));
      await untilRunning(world, jobs);
      // Local mode has no doorbell.
      world.ring = async () => {};
      for (const machine of machines) machine.blockDials(6 * MINUTE);
      await world.time.sleep(6 * MINUTE);
      world.faults.beginOutage("Lambda", 2 * HOUR);
      await world.time.sleep(2 * HOUR);
      for (const machine of machines) Object.assign(machine, { dialFault }).blockDials(moreMs);
      expect(await reasonsAtEnd(world, jobs)).toEqual(Array(3).fill(reason));
    });
  });

  it("are lost in the end, though Berth manages only one dial in four minutes", () => {
    let host = { reservations: { attempt: {} }, silence: { since: 0, countedAt: 0, failedDials: 1, isShared: true } };
    let now = 0;
    while (!isLost(host) && now < DAY) {
      now += 4 * MINUTE;
      host = withFailedDial(host, "network", "timed out", now);
    }
    expect(now / MINUTE).toBe(84);
  });

  it("keep a queued job waiting for more than an hour, if the only one still rings", () => {
    const world = new World(1);
    return world.runWhole(undefined, async () => {
      const [machine] = await addOwnFleet(world, [{}]);
      const first = await submit(world, { cpus: 4, seconds: 4 * 3600 });
      await untilRunning(world, [first]);
      const second = await submit(world, { cpus: 4 });
      machine.blockDials(3 * HOUR);
      expect(await reasonsAtEnd(world, [first, second])).toEqual(["completed", "completed"]);
    });
  });

  it("keep a queued job from blaming its new instances, which cannot be dialled either", () => {
    const world = new World(1);
    return world.runWhole({ max: 5, types: ["m.large"] }, async () => {
      await untilRunning(world, await submitMany(world, 2, () => ({ cpus: 2, seconds: 2 * 3600 })));
      const shutOutUntil = world.time.now() + 50 * MINUTE;
      const shutOut = () => {
        for (const { machine } of world.ec2.alive) machine.blockDials(shutOutUntil - world.time.now());
      };
      const launch = world.ec2.launch.bind(world.ec2);
      world.ec2.launch = (request) => {
        const launched = launch(request);
        shutOut();
        return launched;
      };
      shutOut();
      await world.time.sleep(3 * MINUTE);
      expect((await runToEnd(world, { cpus: 2 }, MINUTE)).record.verdict.reason).toBe("completed");
    });
  });
});

it("launches no more after three failed boots, if Berth is shut out of one instance and can dial another", () => {
  const world = new World(1);
  return world.runWhole({ max: 5, types: ["m.large"] }, async () => {
    await untilRunning(world, await submitMany(world, 2, () => ({ cpus: 2, seconds: 3 * 3600 })));
    world.ec2.alive[0].machine.blockDials(2 * HOUR);
    const launch = world.ec2.launch.bind(world.ec2);
    world.ec2.launch = (request) => {
      const launched = launch(request);
      world.machines.get(launched.id).cutUntil = Infinity;
      return launched;
    };
    await runToEnd(world, { cpus: 2 }, MINUTE);
    expect(world.ec2.instances.length).toBe(2 + 3);
  });
});

describe("S3", () => {
  /** Runs a job with files, whose host gets `Failure` from every download for `failingMs`. */
  function runWithDownloadsFailing(Failure, failingMs) {
    const world = new World(1);
    const failingUntil = world.time.now() + failingMs;
    const clientFor = world.bucket.clientFor.bind(world.bucket);
    world.bucket.clientFor = (...args) => {
      const client = clientFor(...args);
      async function* download(...request) {
        if (world.time.now() < failingUntil) throw new Failure("the transfer with S3 failed");
        yield* client.download(...request);
      }
      return { ...client, download };
    };
    const scenario = async () => {
      await addOwnFleet(world, [{}]);
      return runToEnd(world, { hasFiles: true }, MINUTE);
    };
    return world.run(undefined, scenario, 2 * DAY);
  }

  it.each([
    ["says that it is busy for three hours", StoreBusy, 3 * HOUR],
    ["breaks every connection for half an hour", ConnectionBroken, 30 * MINUTE],
  ])("only delays a job's files when it %s", async (_, Failure, failingMs) => {
    expect((await runWithDownloadsFailing(Failure, failingMs)).record.verdict.reason).toBe("completed");
  });

  it.each([
    ["cannot be reached", StoreFailure, 0, 1],
    ["breaks every connection", ConnectionBroken, 50, 70],
    ["says that it is busy", StoreBusy, 23 * 60, 26 * 60],
  ])("ends the job, and does not blame it, when it %s for good", async (_, Failure, leastMinutes, mostMinutes) => {
    const job = await runWithDownloadsFailing(Failure, Infinity);
    expect(job.record.verdict).toMatchObject({ reason: "start_failed", hint: expect.stringContaining("S3 bucket") });
    expect(minutesTaken(job)).toBeGreaterThan(leastMinutes);
    expect(minutesTaken(job)).toBeLessThan(mostMinutes);
  });

  it("loses no output by being down for three hours", () => {
    const world = new World(1);
    return world.runWhole(undefined, async () => {
      await addOwnFleet(world, [{}]);
      const job = await submit(world, { outputs: ["out"], seconds: 60 });
      await untilRunning(world, [job]);
      world.faults.beginOutage("S3", 3 * HOUR, "server error");
      expect(await reasonsAtEnd(world, [job])).toEqual(["completed"]);
    });
  });
});

it("does not count hours of failing launches as part of a shortage", () => {
  const world = new World(1);
  const scenario = async () => {
    world.faults.beginOutage("capacity", MINUTE);
    const job = await submit(world, {});
    await world.time.sleep(MINUTE);
    world.faults.beginOutage("launches", 3 * HOUR);
    await world.time.sleep(3 * HOUR);
    const launch = world.ec2.launch;
    world.ec2.launch = () => {
      world.ec2.launch = launch;
      throw awsError("InsufficientInstanceCapacity", 500);
    };
    expect(await reasonsAtEnd(world, [job])).toEqual(["completed"]);
  };
  return world.run({ max: 4 }, scenario, DAY);
});

it("runs jobs that are placed on one idle instance after another, which all shut down during an outage", async () => {
  const attemptCounts = [];
  for (const seed of [1, 2, 3]) {
    const world = new World(seed);
    await world.runWhole({ min: 40, max: 40, types: ["m.large"] }, async () => {
      await untilInstancesReady(world, 40);
      world.faults.beginOutage("DynamoDB", 45 * MINUTE);
      const submitting = submitMany(world, 3, () => ({ cpus: 2 }));
      await world.time.sleep(30 * MINUTE);
      for (const instance of world.ec2.alive) world.ec2.end(instance, "Client.InstanceInitiatedShutdown");
      const jobs = await submitting;
      expect(await reasonsAtEnd(world, jobs)).toEqual(Array(3).fill("completed"));
      attemptCounts.push(...jobs.map(({ record }) => record.attempts.length));
    });
  }
  expect(Math.max(...attemptCounts)).toBeGreaterThan(3);
});
