// A large array on a fleet that is already up, with AWS's limits and no faults.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { submitArray } from "../users/arrays.ts";
import { untilInstancesReady } from "../users/users.ts";
import { World } from "../world.ts";
import { dollarsFor } from "./prices.ts";

const CHILDREN_ON_A_HOST = 4;

/** The children take about a minute each, and the hosts have their image. */
export async function largeArray({ children, hosts }) {
  const world = new World(1, { latencies: { pull: [5, 20] } });
  const { chance, time, meter, audit } = world;

  const story = async () => {
    await untilInstancesReady(world, hosts);
    await time.sleep(2 * MINUTE);
    const began = time.now();
    const samples = [];
    const used = await meter.during(async () => {
      const deedsOf = () => ({ seconds: chance.between(50, 70) });
      const array = await submitArray(world, { count: children, traits: { memoryGiB: 2 }, deedsOf });
      for (; !array.record?.verdict; await time.sleep(SECOND)) {
        const isAnyWaiting = (array.ended ?? 0) + (array.holding?.size ?? 0) < children;
        // Room counts as busy only while a command runs in it, and not from its reservation on.
        if (isAnyWaiting)
          samples.push([...world.machines.values()].reduce((sum, { engine }) => sum + engine.running.length, 0));
      }
    });
    const seconds = Math.round((time.now() - began) / SECOND);
    await world.settle();
    const busyShare =
      samples.reduce((sum, running) => sum + running, 0) / (samples.length * hosts * CHILDREN_ON_A_HOST);
    const perChild = Object.fromEntries(Object.entries(used).map(([measure, total]) => [measure, total / children]));
    return { seconds, busyShare, dollarsAChild: dollarsFor(perChild), perChild };
  };
  const result = await world.run({ min: hosts, max: hosts, types: ["m.xlarge"], idleSeconds: 60 }, story);
  return { ...result, peaks: meter.peaks, violations: audit.violations };
}
