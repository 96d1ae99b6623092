// Arrays in the simulator, with no random faults. The audit holds each run to the rules in audit/arrays.ts as well.
import { expect, it } from "vitest";
import { GiB, MINUTE } from "../../core/units.ts";
import { largeArray } from "./cost/array.ts";
import { removeArray, rerunFailures, submitArray, untilEnded } from "./users/arrays.ts";
import { addOwnFleet, clientOf } from "./users/users.ts";
import { World } from "./world.ts";

/** Runs an array to its end, and then `after`. Gives the array. */
async function runArray({ cloud, hosts = [], after }, wanted) {
  const world = new World(1, { latencies: { pull: [5, 20] } });
  let array;
  await world.runWhole(cloud, async () => {
    if (hosts.length > 0) await addOwnFleet(world, hosts);
    array = await submitArray(world, wanted);
    await untilEnded(world, array);
    await after?.(world, array);
    await world.settle();
  });
  expect(world.audit.violations).toEqual([]);
  return { ...array, world };
}

const attemptsOf = ({ children }) => [...children.values()].flatMap(({ record }) => record.attempts);
const growing = { memoryGiB: 1, mostMemoryGiB: 8, seconds: 3 };

it.each([
  ["its concurrency", { concurrency: 2, cpus: 1 }],
  ["the host's room", { cpus: 2 }],
])(
  "takes at most 115 attempts for 100 children that need four times their memory, two at a time by %s",
  async (_, { cpus, concurrency }) => {
    const array = await runArray(
      { hosts: [{}] },
      { count: 100, concurrency, traits: { ...growing, cpus, usesGiB: 3 } },
    );
    expect(array.record).toMatchObject({
      state: "succeeded",
      verdict: { message: expect.stringContaining("needed 4 GiB of memory") },
    });
    expect(attemptsOf(array).length).toBeLessThanOrEqual(115);
  },
);

it("learns nothing from one outlier", async () => {
  const deedsOf = (index) => (index === 0 ? { usesGiB: 7 } : {});
  const array = await runArray({ hosts: [{}] }, { count: 8, concurrency: 1, traits: growing, deedsOf });
  expect(attemptsOf(array).map(({ reserved }) => reserved.memoryBytes / GiB)).toEqual([
    1, 2, 4, 8, 1, 1, 1, 1, 1, 1, 1,
  ]);
});

it.each([
  [undefined, 64 / 4],
  [8, 2],
])(
  "launches shared instances for 64 small children, with a concurrency of %s at most %i",
  async (concurrency, most) => {
    const { world } = await runArray(
      { cloud: { max: 1000, idleSeconds: 60 } },
      { count: 64, concurrency, traits: { seconds: 30 } },
    );
    expect(world.ec2.instances.length).toBeLessThanOrEqual(most);
    expect(world.ec2.instances.reduce((sum, { machine }) => sum + machine.cpus, 0)).toBeLessThanOrEqual(
      2 * (concurrency ?? 64),
    );
  },
);

it("lists, reruns and deletes the failures of an array that has more than one page of children", async () => {
  const indexesOf = async (jobs) => {
    const indexes = [];
    for await (const { index } of jobs) indexes.push(index);
    return indexes;
  };
  const after = async (world, array) => {
    const client = clientOf(world);
    expect(await indexesOf(client.children(array.id))).toEqual(Array.from({ length: 130 }, (_, index) => index));
    expect(await indexesOf(client.jobs({ parent: array.id, reason: "exit_nonzero" }))).toEqual([7, 67, 127]);
    const rerun = await rerunFailures(world, array, () => ({}));
    await untilEnded(world, rerun);
    await removeArray(world, array);
    await world.time.sleep(MINUTE);
    expect(await client.outputs(rerun.id)).toHaveLength(130);
    await removeArray(world, rerun);
  };
  const deedsOf = (index) => ({ failingRuns: Number(index % 60 === 7) });
  await runArray(
    { hosts: [{}], after },
    { count: 130, list: "file", traits: { cpus: 0.25, seconds: 1, outputs: ["out"] }, deedsOf },
  );
});

it("gives eight children on one host a full chunk each, though no call to it can carry them all", async () => {
  const { record } = await runArray(
    { hosts: [{}] },
    { count: 8, list: "file", chunk: 32, itemLength: 32_000, traits: { cpus: 0.5 } },
  );
  expect(record.state).toBe("succeeded");
});

// The targets are for an array whose start counts for little, and `npm run bench:array-scale` measures that.
it("keeps the room of 30 instances busy with an array, at about the cost of its state transitions", async () => {
  const { busyShare, dollarsAChild, violations } = await largeArray({ children: 360, hosts: 30 });
  expect(violations).toEqual([]);
  expect(busyShare).toBeGreaterThan(0.8);
  expect(dollarsAChild).toBeLessThan(0.00035);
});

it("deletes an array that was kept for its rerun, though the message after that rerun's deletion is lost", async () => {
  const removeBoth = async (world, source) => {
    const { audit, faults, time } = world;
    const rerun = await rerunFailures(world, source, () => ({}));
    await untilEnded(world, rerun);
    await removeArray(world, source);
    await time.sleep(MINUTE);
    const sawWrite = audit.sawWrite.bind(audit);
    audit.sawWrite = (key, text) => {
      if (key === `job#${rerun.id}` && !text) faults.beginOutage("SQS", MINUTE);
      sawWrite(key, text);
    };
    await removeArray(world, rerun);
  };
  const wanted = { count: 2, traits: { seconds: 1 }, deedsOf: (index) => ({ failingRuns: 99 * index }) };
  const { id, world } = await runArray({ hosts: [{}], after: removeBoth }, wanted);
  expect(world.table.items.has(`job#${id}`)).toBe(false);
});
