import { expect, it } from "vitest";
import { simulate } from "./simulate.ts";

it.each([
  ["marker", ["startedTwice"]],
  ["version", ["overcommitted", "wrongVerdicts", "stuck"]],
  ["token", ["leakedInstances"]],
  ["sweep", ["leakedInstances"]],
  ["shutdown", ["wrongVerdicts"]],
])("notices when the safeguard named %s is taken away", { timeout: 600_000 }, async (without, kinds) => {
  let found = 0;
  for (let from = 1; from <= 249 && found === 0; from++) {
    const totals = await simulate({ seeds: 1, from, without, endsAtViolation: true });
    found = Math.max(...kinds.map((kind) => totals[kind]));
  }
  expect(found).toBeGreaterThan(0);
});
