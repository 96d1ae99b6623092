// Runs seeds from FIRST to LAST, and prints the first violation as JSON. mutate.ts bundles this with a broken product.
import { storm } from "../storm.ts";
import { World } from "../world.ts";

const [first, last] = process.argv.slice(2).map(Number);
for (let seed = first; seed <= last; seed++) {
  const world = new World(seed, { endsAtViolation: true });
  await storm(world, seed);
  const [violation] = world.audit.violations;
  if (!violation) continue;
  console.log(JSON.stringify({ seed, ...violation }));
  break;
}
