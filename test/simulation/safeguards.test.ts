// Each safeguard meets the very trouble that it is for, so that a few runs are enough to notice that it is gone.
import { expect, it } from "vitest";
import { strikeMachines } from "./storm.ts";
import { runTheme } from "./themes.ts";
import { World } from "./world.ts";

const SEEDS = 10;
const cloud = { max: 10, idleSeconds: 0 };

function loseRepliesToLaunches({ audit, faults }) {
  const sawLaunch = audit.sawLaunch.bind(audit);
  audit.sawLaunch = (instance) => {
    sawLaunch(instance);
    faults.strikeNext("lost reply");
  };
}

async function violationsIn(seed, theme, without) {
  const world = new World(seed, { without });
  await runTheme(world, { traits: () => ({ cpus: 2, seconds: 20 }), ...theme }, strikeMachines);
  return world.audit.violations.map(({ kind }) => kind);
}

it.each([
  ["marker", "startedTwice", { rates: { "shim crash": 0.15 } }],
  ["version", "overcommitted", { rates: { "overlapping pass": 0.9, "another sandbox": 0.9, "lagging index": 0.9 } }],
  ["token", "leakedInstances", { cloud, rates: { "lagging read": 1 }, prepare: loseRepliesToLaunches }],
  ["sweep", "leakedInstances", { cloud, rates: { "instance hidden for 20 minutes": 0.5 } }],
  ["shutdown", "wrongVerdicts", { rates: { shutdown: 0.5 } }],
])("notices when the safeguard named %s is taken away, as %s", async (without, kind, theme) => {
  let seed = 1;
  while (seed <= SEEDS && !(await violationsIn(seed, theme, without)).includes(kind)) seed++;
  expect(seed).toBeLessThanOrEqual(SEEDS);
  expect(await violationsIn(seed, theme)).toEqual([]);
});
