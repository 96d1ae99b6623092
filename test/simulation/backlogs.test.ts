// A sweep does a bounded amount of work on each of its lists, and nothing at the ends of a list hides the rest of it.
import { encodeTime } from "ulid";
import { expect, it } from "vitest";
import { batchSizes } from "../../core/limits.ts";
import { CHARGES, jobIndexKeys } from "../../core/stack/table.ts";
import { DAY, HOUR, isoTime, MINUTE } from "../../core/units.ts";
import { awsError } from "./aws/errors.ts";
import { submitFile, unauditedWorld } from "./unaudited-world.ts";
import { addJob, fileOf } from "./users/jobs.ts";
import { addOwnFleet, clientOf } from "./users/users.ts";

const recordOf = ({ table }, id) => JSON.parse(table.items.get(`job#${id}`).record);
const isStored = ({ table }, id) => !!table.items.get(`job#${id}`)?.record;

/** Gives a function that stores a finished job, with the `fields` given. Its `damage` does not show in the indexes. */
async function finishedJobMaker(world) {
  const original = await submitFile(world, { image: "any", fleets: "none" });
  await world.time.sleep(5 * MINUTE);
  const { spec } = await clientOf(world).job(original);
  let count = 0;
  return ({ ageMs = DAY, damage, ...fields }) => {
    const id = encodeTime(world.time.now() - ageMs) + String(count++).padStart(16, "0");
    const job = { ...recordOf(world, original), spec, id, format: 1, ...fields };
    const record = JSON.stringify({ ...job, ...damage });
    world.table.preload({ pk: `job#${id}`, ...jobIndexKeys(job), revision: job.revision, record });
    return id;
  };
}

const damage = { revision: "damaged" };

it("deletes an expired job among thousands of old ones that ended later, at a bounded cost", () => {
  const world = unauditedWorld();
  const { time, meter } = world;
  return world.runWhole(undefined, async () => {
    const store = await finishedJobMaker(world);
    const endedDaysAgo = (days) => isoTime(time.now() - days * DAY);
    const endedLate = () => store({ ageMs: 110 * DAY, finishedAt: endedDaysAgo(85) });
    const [first] = Array.from({ length: 2500 }, endedLate);
    const expired = store({ ageMs: 110 * DAY, finishedAt: endedDaysAgo(109) });
    Array.from({ length: 2500 }, endedLate);
    const used = await meter.during(() => time.sleep(12 * MINUTE));
    expect([isStored(world, first), isStored(world, expired)]).toEqual([true, false]);
    expect(used["DynamoDB read units"] / 12).toBeLessThan(1.2 * batchSizes.oldJobs);
  });
});

it("deletes a removed job among hundreds that cannot be deleted, and none before it is due", () => {
  const world = unauditedWorld();
  const { time } = world;
  return world.runWhole(undefined, async () => {
    const store = await finishedJobMaker(world);
    const removal = (dueInMs) => ({ dueAt: time.now() + dueInMs, nextIndex: 0 });
    for (let count = 0; count < 2 * batchSizes.removedJobs + 1; count++)
      store({ removal: removal(count % 2 === 0 ? -HOUR : -MINUTE), damage });
    const [due, later] = [store({ removal: removal(-10 * MINUTE) }), store({ removal: removal(HOUR) })];
    await time.sleep(6 * MINUTE);
    expect([isStored(world, due), isStored(world, later)]).toEqual([false, true]);
  });
});

it("comes back to a removed job, though more jobs that cannot be deleted fall due in each minute than it takes", () => {
  const world = unauditedWorld();
  const { time } = world;
  return world.runWhole(undefined, async () => {
    const store = await finishedJobMaker(world);
    const addUndeletable = () => {
      for (let count = 0; count < batchSizes.removedJobs; count++)
        store({ removal: { dueAt: time.now(), nextIndex: 0 }, damage });
    };
    addUndeletable();
    const dueAt = time.now() + 1;
    void world.every(MINUTE, addUndeletable);
    await time.sleep(4 * MINUTE);
    // This is as if the sweep had gone past it, and the message had been lost.
    const passed = store({ removal: { dueAt, nextIndex: 0 } });
    await time.sleep(20 * MINUTE);
    expect(isStored(world, passed)).toBe(false);
  });
});

it("publishes an ending among thousands that cannot be followed up", () => {
  const world = unauditedWorld();
  const { time } = world;
  return world.runWhole(undefined, async () => {
    const store = await finishedJobMaker(world);
    const followUp = (agoMs) => ({ owed: ["event"], dueAt: time.now() - agoMs });
    for (let count = 0; count < batchSizes.followUps; count++)
      store({ followUp: followUp(count % 2 === 0 ? HOUR : MINUTE), damage });
    const owed = store({ followUp: followUp(10 * MINUTE) });
    await time.sleep(4 * MINUTE);
    expect(world.outside.events).toContain(owed);
  });
});

it("counts a charge among thousands that cannot be read", () => {
  const world = unauditedWorld();
  const { table, time } = world;
  return world.runWhole(undefined, async () => {
    for (let count = 0; count < 3 * batchSizes.charges; count++) {
      const rank = encodeTime(time.now() + (count % 2 === 0 ? -DAY : DAY)) + count;
      table.preload({ pk: `charge#${count}`, lane: CHARGES, rank, revision: 0, record: "{" });
    }
    await addOwnFleet(world, [{}]);
    const id = await submitFile(world, fileOf(addJob(world, {})));
    await time.sleep(15 * MINUTE);
    const { charge, expiresAt } = JSON.parse(table.items.get(`charge#${id}-1`).record);
    expect([charge, expiresAt]).toEqual([undefined, expect.any(Number)]);
  });
});

it("frees an instance's empty slot while a stray instance cannot be terminated", () => {
  const world = unauditedWorld();
  const { ec2, table, time } = world;
  const ledger = () => JSON.parse(table.items.get("ledger#instances").record);
  return world.runWhole({ max: 1 }, async () => {
    await time.sleep(2 * MINUTE);
    ec2.list = () => [{ id: "i-protected", state: "running" }];
    ec2.terminate = () => {
      throw awsError("OperationNotPermitted");
    };
    const record = JSON.stringify({ ...ledger(), slots: { "cloud-crashed": { at: time.now() } } });
    table.items.set("ledger#instances", { ...table.items.get("ledger#instances"), record });
    await time.sleep(5 * MINUTE);
    expect(ledger().slots).toEqual({});
  });
});

const large = { image: "any", resources: { cpu: 4, memory: "1GB" } };

/** Tells `story` on a host that is full, with arrays that wait for it. `story` can queue more of them. */
function withQueuedArrays(story) {
  const world = unauditedWorld();
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await submitFile(world, fileOf(addJob(world, { cpus: 4, seconds: 7 * 3600 })));
    await world.time.sleep(MINUTE);
    const queueArrays = async (count) => {
      for (let made = 0; made < count; made++) await submitFile(world, { ...large, array: 1 });
    };
    await story(world, queueArrays);
  });
}

it("sends no more messages in a sweep when the queued arrays double", () =>
  withQueuedArrays(async ({ time, meter }, queueArrays) => {
    const messagesAfterQueueing = async (count) => {
      await queueArrays(count);
      await time.sleep(2 * MINUTE);
      return (await meter.during(() => time.sleep(2 * MINUTE))).SendMessage;
    };
    const before = await messagesAfterQueueing(batchSizes.parents);
    expect(await messagesAfterQueueing(batchSizes.parents)).toBeLessThan(1.1 * before);
  }));

it("advances every queued array in turn, and one with a running child in every sweep", () =>
  withQueuedArrays(async (world, queueArrays) => {
    await queueArrays(2 * batchSizes.parents);
    await addOwnFleet(world, [{ cpus: 1 }], "small");
    const running = await submitFile(world, { ...fileOf(addJob(world, { cpus: 1, seconds: 3600 })), array: 1 });
    await world.time.sleep(3 * MINUTE);

    const advances = new Map();
    const { check } = world.queues;
    const sendMessage = check.send.bind(check);
    check.send = (body, ...rest) => {
      const { advance } = JSON.parse(body);
      if (advance) advances.set(advance, (advances.get(advance) ?? 0) + 1);
      return sendMessage(body, ...rest);
    };
    await world.time.sleep(8 * MINUTE);
    expect(advances.size).toBe(2 * batchSizes.parents + 1);
    expect(advances.get(running)).toBeGreaterThanOrEqual(8);
  }));
