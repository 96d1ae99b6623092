// npm run simulate:mutants [-- WORDS]: every mutant, or those whose subject or name has the words.
import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { likelySeeds, saveLikelySeeds } from "./likely-seeds.ts";
import { MUTANTS, titleOf } from "./mutants.ts";
import { huntFor } from "./mutate.ts";

const words = process.argv.slice(2).join(" ");
const chosen = MUTANTS.filter((mutant) => titleOf(mutant).includes(words));
if (chosen.length === 0) {
  console.error(`No mutant's subject or name has "${words}".`);
  process.exit(2);
}

/** Only a violation counts. A hunt that crashes or hangs has caught nothing. */
async function isCaught(mutant) {
  const found = await huntFor(mutant).catch((error) => console.log(`ERROR   ${titleOf(mutant)}: ${error.message}`));
  if (found) console.log(`caught  ${titleOf(mutant)}\n        seed ${found.seed}: ${found.kind}: ${found.what}`);
  else console.log(`MISSED  ${titleOf(mutant)}`);
  likelySeeds[titleOf(mutant)] = found?.seed;
  return !!found;
}

const caught = (await pLimit(availableParallelism()).map(chosen, isCaught)).filter(Boolean).length;
saveLikelySeeds();
console.log(JSON.stringify({ mutants: chosen.length, caught }));
process.exitCode = caught === chosen.length ? 0 : 1;
