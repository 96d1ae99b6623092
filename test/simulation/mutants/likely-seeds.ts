// The seed that last caught a mutant will most likely do so again, and trying it first makes a hunt many times faster.
// It only changes the order of the search: a mutant is never counted as caught without a run that shows it.
import { readFileSync, writeFileSync } from "node:fs";

const FILE = new URL("likely-seeds.json", import.meta.url);

/** Each mutant's seed, by its title. */
export const likelySeeds = JSON.parse(readFileSync(FILE, "utf8"));

export function saveLikelySeeds() {
  const sorted = Object.fromEntries(Object.entries(likelySeeds).sort());
  writeFileSync(FILE, `${JSON.stringify(sorted, null, 2)}\n`);
}
