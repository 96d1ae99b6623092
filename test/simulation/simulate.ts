import { VIOLATIONS } from "./audit/audit.ts";
import { BRANCHES } from "./branches.ts";
import { storm } from "./storm.ts";
import { World } from "./world.ts";

export async function simulate({ seeds, from = 1, onViolation = () => {}, ...options }) {
  const totals = {
    seeds,
    jobs: 0,
    faults: 0,
    instancesLaunched: 0,
    ...Object.fromEntries(VIOLATIONS.map((kind) => [kind, 0])),
    unreached: BRANCHES,
  };
  for (let seed = from; seed < from + seeds; seed++) {
    const world = new World(seed, options);
    await storm(world, seed);
    const { audit, faults, ec2, jobs, branches } = world;
    const stops = jobs.filter(({ stopAskedAt }) => stopAskedAt).length;
    totals.jobs += jobs.length;
    totals.faults += [...faults.struck.values()].reduce((sum, count) => sum + count, stops);
    totals.instancesLaunched += ec2.instances.length;
    totals.unreached = totals.unreached.filter((branch) => !branches.has(branch));
    for (const violation of audit.violations) {
      totals[violation.kind]++;
      onViolation({ seed, ...violation });
    }
  }
  return totals;
}
