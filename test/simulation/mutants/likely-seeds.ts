// The seed that last caught a mutant will most likely do so again, and trying it first makes a hunt many times faster.
// It only changes the order of the search: a mutant is never counted as caught without a run that shows it.
import { readFileSync, writeFileSync } from "node:fs";
import { MUTANTS, titleOf } from "./mutants.ts";

const FILE = new URL("likely-seeds.json", import.meta.url);

/** Each mutant's seed, by its title. */
export const likelySeeds = JSON.parse(readFileSync(FILE, "utf8"));

/** The seed of a mutant that has been renamed or removed is dropped. */
export function saveLikelySeeds() {
  const titles = MUTANTS.map(titleOf).sort();
  writeFileSync(FILE, `${JSON.stringify(likelySeeds, titles, 2)}\n`);
}
