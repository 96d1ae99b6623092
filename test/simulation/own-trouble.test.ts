// Berth's own trouble and its own sums, at the places that a random seed seldom strikes.
import { expect, it } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { awsError } from "./aws/errors.ts";
import { loseExecutionBetweenDials, loseRepliesToRequeues } from "./themes.ts";
import { addOwnFleet, applyOwnFleet, runToEnd, setSecrets, submit } from "./users/users.ts";
import { World } from "./world.ts";

const reasonsOf = ({ record }) => record.attempts.map(({ verdict }) => verdict.reason);

it("keeps a job's files and outputs through a table that fails whenever a transfer request is answered", async () => {
  const world = new World(1);
  const job = await world.run(undefined, async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    const call = machine.call.bind(machine);
    const failingUntil = world.time.now() + 10 * MINUTE;
    machine.call = async (method, params) => {
      const result = await call(method, params);
      if (result.errands?.length > 0 && world.time.now() < failingUntil) world.faults.strikeNext("server error");
      return result;
    };
    const finished = await runToEnd(world, { hasFiles: true, outputs: ["out"] });
    await world.settle();
    return finished;
  });
  expect([reasonsOf(job), world.audit.violations]).toEqual([["completed"], []]);
  expect(world.faults.struck.get("server error")).toBeGreaterThan(4);
});

it("keeps an instance whose boot deadline passed while no write could be made", async () => {
  const world = new World(1);
  await world.run({ max: 1 }, async () => {
    await submit(world, {});
    await world.until(() => [...world.audit.hosts.values()].some(({ instance }) => instance.id));
    world.faults.beginOutage("table writes", 15 * MINUTE);
    await world.settle();
  });
  expect([reasonsOf(world.jobs[0]), world.ec2.instances.length, world.audit.violations]).toEqual([
    ["completed"],
    1,
    [],
  ]);
});

it("gives a job up when EC2 has failed every launch for a day, though its fleet is full meanwhile", async () => {
  const world = new World(1);
  world.ec2.launch = () => Promise.reject(awsError("Unavailable", 503));
  const { record } = await world.run({ max: 1 }, () => runToEnd(world, {}, MINUTE), 2 * DAY);
  const hours = (Date.parse(record.finishedAt) - Date.parse(record.submittedAt)) / HOUR;
  expect([record.verdict.reason, Math.floor(hours)]).toEqual(["provision_failed", 24]);
});

it("lets a job wait for more than an hour for a host that Berth has been unable to enrol", async () => {
  const world = new World(1);
  await world.run(undefined, async () => {
    await applyOwnFleet(world, [{}]);
    world.faults.beginOutage("Parameter Store", 2 * HOUR);
    await world.time.sleep(SECOND);
    await runToEnd(world, {});
    await world.settle();
  });
  const { submittedAt, attempts } = world.jobs[0].record;
  expect(Date.parse(attempts[0].placedAt) - Date.parse(submittedAt)).toBeGreaterThan(HOUR);
  expect([reasonsOf(world.jobs[0]), world.audit.violations]).toEqual([["completed"], []]);
});

it("runs a job whose shim dies before each of its first five starts", async () => {
  const world = new World(1);
  const sawCreate = world.audit.sawCreate.bind(world.audit);
  const job = await world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    setSecrets(world);
    world.audit.sawCreate = (container) => {
      sawCreate(container);
      if (world.audit.containers.size <= 5) world.faults.strikeNext("shim crash");
    };
    const finished = await runToEnd(world, { secrets: ["s0"], retry: false });
    await world.settle();
    return finished;
  });
  expect([reasonsOf(job), world.audit.violations]).toEqual([[...Array(5).fill("internal_error"), "completed"], []]);
});

it("starts a job on disk that is free, beside one that has written most of its own reservation", async () => {
  const world = new World(1);
  const waitedMs = await world.run(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await submit(world, { diskGiB: 60, writesGiB: 55, seconds: 600 });
    await world.time.sleep(2 * MINUTE);
    const { record } = await runToEnd(world, { diskGiB: 35 });
    await world.settle();
    return Date.parse(record.attempts[0].placedAt) - Date.parse(record.submittedAt);
  });
  expect([waitedMs < SECOND, world.audit.violations]).toEqual([true, []]);
});

it("leaves no execution parked when the write that closes its attempt loses its reply, or its writer", async () => {
  for (const fault of ["lost reply", "crash"]) {
    const world = new World(1);
    const sawWrite = world.audit.sawWrite.bind(world.audit);
    world.audit.sawWrite = (key, text) => {
      sawWrite(key, text);
      if (key.startsWith("job#") && JSON.parse(text).verdict) world.faults.strikeNext(fault);
    };
    await world.run(undefined, async () => {
      await addOwnFleet(world, [{}]);
      await runToEnd(world, {});
      await world.time.sleep(2 * MINUTE);
    });
    expect([world.faults.struck.get(fault), world.audit.violations]).toEqual([1, []]);
  }
});

it("does the same when that write loses its reply, and the job is placed again before the writer looks", async () => {
  const world = new World(1);
  loseRepliesToRequeues(world, () => world.queues.dispatch.send("{}", 1));
  await world.runWhole(undefined, async () => {
    // The second attempt goes to the other host, so that no later sync of the first makes up for a lost answer.
    await addOwnFleet(world, [{}, {}]);
    await runToEnd(world, { cpus: 4, failingRuns: 1, retry: { events: ["error"] } });
    await world.time.sleep(2 * MINUTE);
  });
  expect([world.faults.struck.get("lost reply"), world.audit.violations]).toEqual([1, []]);
});

it.each([
  ["after an upgrade", false],
  ["during an upgrade", true],
])("adopts within minutes an attempt whose execution is lost between two dials, %s", async (_, isUpgrading) => {
  const world = new World(1);
  const { record } = await world.run(undefined, async () => {
    if (isUpgrading) void world.oldFunctions.deploy(5 * MINUTE);
    await addOwnFleet(world, [{}]);
    loseExecutionBetweenDials(world);
    return runToEnd(world, {}, MINUTE);
  });
  expect([record.verdict.reason, world.faults.struck.get("vanished execution")]).toEqual(["completed", 1]);
  expect(Date.parse(record.finishedAt) - Date.parse(record.submittedAt)).toBeLessThan(10 * MINUTE);
});

it("gives a busy registry all its tries, however often the shim is restarted during the pull", async () => {
  const world = new World(1);
  const job = await world.run(undefined, async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    const ending = runToEnd(world, { image: "busy", pullSeconds: 200 });
    for (let restarts = 0; restarts < 8; restarts++) {
      await world.time.sleep(2 * MINUTE);
      world.faults.record("shim killed");
      machine.crashShim();
    }
    return ending;
  });
  expect([reasonsOf(job), world.audit.violations]).toEqual([["completed"], []]);
  expect(job.record.attempts[0].pull.failures).toBeGreaterThan(7);
});
