import { VIOLATIONS } from "./audit.ts";
import { storm } from "./storm.ts";
import { World } from "./world.ts";

export async function simulate({ seeds, from = 1, onViolation = () => {}, ...options }) {
  const totals = {
    seeds,
    jobs: 0,
    faults: 0,
    instancesLaunched: 0,
    ...Object.fromEntries(VIOLATIONS.map((kind) => [kind, 0])),
  };
  // The shim prints what it could not do, which here is by design.
  const { error } = console;
  console.error = () => {};
  for (let seed = from; seed < from + seeds; seed++) {
    const world = new World(seed, options);
    await storm(world);
    const { audit, struck, ec2 } = world;
    totals.jobs += audit.accepted.size;
    totals.faults += [...struck.values()].reduce((sum, count) => sum + count, audit.stopped.size);
    totals.instancesLaunched += ec2.instances.length;
    for (const violation of audit.violations) {
      totals[violation.kind]++;
      onViolation({ seed, ...violation });
    }
  }
  console.error = error;
  return totals;
}
