import { expect, it } from "vitest";
import { simulate } from "./simulate.ts";

it("loses nothing in a slice of the seeds", async () => {
  const violations = [];
  const { jobs, faults, instancesLaunched } = await simulate({ seeds: 30, onViolation: (one) => violations.push(one) });
  expect(violations).toEqual([]);
  expect(Math.min(jobs, faults, instancesLaunched)).toBeGreaterThan(30);
});

it("replays a seed exactly", async () => {
  const traceOf = async (from) => {
    const lines = [];
    await simulate({ seeds: 1, from, trace: (line) => lines.push(line) });
    return lines;
  };
  const first = await traceOf(7);
  expect(await traceOf(8)).not.toEqual(first);
  expect(await traceOf(7)).toEqual(first);
});

it.each([
  ["marker", ["startedTwice"]],
  ["version", ["overcommitted", "wrongVerdicts"]],
  ["token", ["leakedInstances"]],
  ["sweep", ["leakedInstances"]],
  ["shutdown", ["wrongVerdicts"]],
])("notices when the safeguard named %s is taken away", async (without, kinds) => {
  let found = 0;
  for (let from = 1; from <= 200 && found === 0; from++) {
    const totals = await simulate({ seeds: 1, from, without });
    found = Math.max(...kinds.map((kind) => totals[kind]));
  }
  expect(found).toBeGreaterThan(0);
});
