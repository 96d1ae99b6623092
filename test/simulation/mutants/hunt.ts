// Runs seeds from FIRST to LAST, in steps of STEP, and prints the first violation as JSON. mutate.ts bundles this with a broken product.
import { storm } from "../storm.ts";
import { World } from "../world.ts";

const [first, last, step] = process.argv.slice(2).map(Number);
for (let seed = first; seed <= last; seed += step) {
  const world = new World(seed, { endsAtViolation: true });
  await storm(world, seed);
  const [violation] = world.audit.violations;
  if (!violation) continue;
  console.log(JSON.stringify({ seed, ...violation }));
  break;
}
