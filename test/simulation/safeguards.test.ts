import { expect, it } from "vitest";
import { simulate } from "./simulate.ts";

// Each search begins at a seed that is known to notice, and goes on from there if a change has made that seed miss.
it.each([
  ["marker", ["startedTwice"], 3],
  ["version", ["overcommitted", "wrongVerdicts", "stuck"], 59],
  ["token", ["leakedInstances"], 119],
  ["sweep", ["leakedInstances"], 8],
  ["shutdown", ["wrongVerdicts"], 15],
])("notices when the safeguard named %s is taken away", { timeout: 600_000 }, async (without, kinds, firstSeed) => {
  let found = 0;
  for (let from = firstSeed; from <= 249 && found === 0; from++) {
    const totals = await simulate({ seeds: 1, from, without });
    found = Math.max(...kinds.map((kind) => totals[kind]));
  }
  expect(found).toBeGreaterThan(0);
});
