// A burst of jobs on a fleet that is launched for it and ended after it, with no faults.
import { MINUTE, SECOND } from "../../core/units.ts";
import { submit } from "./users.ts";
import { World } from "./world.ts";

const A_SECOND = 200;

/** Each host has room for four jobs, so ten jobs a host make a queue. The hosts have the image. */
export async function burst({ jobs, hosts, trace }) {
  const world = new World(1, { latencies: { pull: [5, 20] }, trace });
  const { chance, time, meter, table, audit, ec2 } = world;
  const isReady = ({ instance }) => instance.readyAt;
  const job = () => ({
    image: "any",
    resources: { cpu: 1, memory: 2 },
    env: { SECONDS: chance.between(10, 110), ENDING: "completed" },
  });

  const result = await world.run({ nodes: hosts, instance_types: ["m.xlarge"], idle_duration: "1m" }, async () => {
    await world.until(() => table.records("host").filter(isReady).length === hosts, MINUTE);
    await time.sleep(2 * MINUTE);
    const began = time.now();
    const used = await meter.during(async () => {
      for (let number = 0; number < jobs; number++) {
        void submit(world, job(), number);
        await time.sleep(SECOND / A_SECOND);
      }
      await world.until(() => audit.verdicts.size === jobs);
    });
    const seconds = Math.round((time.now() - began) / SECOND);
    world.settings.fleets[0].nodes.min = 0;
    await world.until(() => ec2.alive.length + audit.leftovers().length === 0, MINUTE);
    return {
      seconds,
      perJob: Object.fromEntries(Object.entries(used).map(([measure, total]) => [measure, total / jobs])),
    };
  });
  return { ...result, peaks: meter.peaks, busiestSecond: meter.busiestSecond, violations: audit.violations };
}
