// A burst of jobs on a fleet that is launched for it and ended after it, with no faults.
import { CHARGES } from "../../../core/stack/table.ts";
import { MINUTE, SECOND } from "../../../core/units.ts";
import { submit, untilInstancesReady } from "../users/users.ts";
import { World } from "../world.ts";

const A_SECOND = 200;
const WRITE_UNITS = "DynamoDB write units";

/** Each host has room for four jobs, so ten jobs a host make a queue. The hosts have the image. */
export async function burst({ jobs, hosts, ...options }) {
  const world = new World(1, { latencies: { pull: [5, 20] }, ...options });
  const { chance, time, meter, limits, audit } = world;

  const result = await world.run({ min: hosts, max: hosts, types: ["m.xlarge"], idleSeconds: 60 }, async () => {
    await untilInstancesReady(world, hosts);
    await time.sleep(2 * MINUTE);
    const began = time.now();
    let submitSeconds;
    const used = await meter.during(async () => {
      const submissions = [];
      for (let number = 0; number < jobs; number++) {
        submissions.push(submit(world, { memoryGiB: 2, seconds: chance.between(10, 110) }));
        await time.sleep(SECOND / A_SECOND);
      }
      await Promise.all(submissions);
      submitSeconds = Math.round((time.now() - began) / SECOND);
      await world.until(() => audit.unfinished.size === 0);
    });
    const seconds = Math.round((time.now() - began) / SECOND);
    // The last jobs' charges are still to be counted. The sweep that does so would read as much with no jobs at all.
    const isCounted = ({ lane }) => lane !== CHARGES;
    const afterwards = await meter.during(async () => {
      await time.sleep(5 * SECOND);
      while (![...world.table.items.values()].every(isCounted)) await time.sleep(SECOND);
      await time.sleep(SECOND);
    });
    used[WRITE_UNITS] += afterwards[WRITE_UNITS] ?? 0;
    await world.settle();
    return {
      seconds,
      submitSeconds,
      refused: Object.fromEntries(Object.entries(used).filter(([measure]) => measure.startsWith("refused: "))),
      perJob: Object.fromEntries(Object.entries(used).map(([measure, total]) => [measure, total / jobs])),
    };
  });
  return { ...result, peaks: meter.peaks, busiestSecond: limits.busiestSecond, violations: audit.violations };
}
