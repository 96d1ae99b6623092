// npm run simulate:mutants [-- WORDS]: every mutant, or those whose subject or name has the words.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import pLimit from "p-limit";
import { MUTANTS } from "./mutants.ts";
import { CACHE, huntFor } from "./mutate.ts";

const words = process.argv.slice(2).join(" ");
const titleOf = ({ subject, name }) => `${subject}: ${name}`;
const chosen = MUTANTS.filter((mutant) => titleOf(mutant).includes(words));
if (chosen.length === 0) {
  console.error(`No mutant's subject or name has "${words}".`);
  process.exit(2);
}

/** The seed that last caught each mutant will most likely do so again, which makes a second run many times faster. */
const SEEDS_FILE = join(CACHE, "mutant-seeds.json");
const lastSeeds = existsSync(SEEDS_FILE) ? JSON.parse(readFileSync(SEEDS_FILE, "utf8")) : {};

/** Only a violation counts. A hunt that crashes or hangs has caught nothing. */
async function isCaught(mutant) {
  const found = await huntFor(mutant, lastSeeds[titleOf(mutant)]).catch((error) =>
    console.log(`ERROR   ${titleOf(mutant)}: ${error.message}`),
  );
  if (found) console.log(`caught  ${titleOf(mutant)}\n        seed ${found.seed}: ${found.kind}: ${found.what}`);
  else console.log(`MISSED  ${titleOf(mutant)}`);
  lastSeeds[titleOf(mutant)] = found?.seed;
  return !!found;
}

const caught = (await pLimit(availableParallelism()).map(chosen, isCaught)).filter(Boolean).length;
writeFileSync(SEEDS_FILE, JSON.stringify(lastSeeds));
console.log(JSON.stringify({ mutants: chosen.length, caught }));
process.exitCode = caught === chosen.length ? 0 : 1;
