// Breaks the product in a bundle of the simulation, so that the source has no switches and is never changed on disk.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { MINUTE } from "../../../core/units.ts";
import { temporaryBundle } from "../../../scripts/temporary-bundle.js";
import { ARRAY_SEEDS, GRAPH_SEEDS, SCHEDULE_SEEDS } from "../storm.ts";
import { lastSeedOfTurns, seedOfTheme, THEMED_SEEDS } from "../themes.ts";
import { likelySeeds } from "./likely-seeds.ts";
import { titleOf } from "./mutants.ts";

const ROOT = fileURLToPath(new URL("../../../", import.meta.url));

/** Just short of the first seed with a deep queue. */
const SEEDS = 249;
/** Most mutants fall to one of the first seeds. Many of the rest need a theme, which is quicker to reach by itself. */
const QUICK_SEEDS = 60;
/** This counts turns, so that a new theme takes no seeds from the others. */
const LAST_THEMED_SEED = lastSeedOfTurns(6);
/** Only these seeds, given by the first and the step, have what some mutants need. */
const SEEDS_OF_SUBJECT = {
  arrays: [1, ARRAY_SEEDS],
  dependencies: [3, GRAPH_SEEDS],
  pipelines: [3, GRAPH_SEEDS],
  announcements: [3, GRAPH_SEEDS],
  schedules: [2, SCHEDULE_SEEDS],
  GPUs: [seedOfTheme("GPUs that fall idle, while shims die"), THEMED_SEEDS],
  silence: [seedOfTheme("quiet jobs on the only host, which Berth is shut out of"), THEMED_SEEDS],
  nodes: [seedOfTheme("jobs on several nodes that each want most of the hosts"), THEMED_SEEDS],
};
const HUNT_MS = 15 * MINUTE;

/** The source of the mutant's file, with its change made. */
export function mutatedSource({ name, file, from, to }) {
  const parts = readFileSync(join(ROOT, file), "utf8").split(from);
  if (parts.length !== 2) throw new Error(`The mutant "${name}" matches ${parts.length - 1} places in ${file}.`);
  return parts.join(to);
}

/**
 * A violation that the mutant causes, with its seed, or nothing. A seed that also fails without the mutant proves
 * nothing, and is an error.
 */
export async function huntFor(mutant) {
  const likelySeed = likelySeeds[titleOf(mutant)];
  const [first, step] = SEEDS_OF_SUBJECT[mutant.subject] ?? [1, 1];
  const found =
    (likelySeed && (await hunt(mutant, likelySeed, likelySeed))) ||
    (step > 1
      ? await hunt(mutant, first, LAST_THEMED_SEED, step)
      : (await hunt(mutant, 1, QUICK_SEEDS)) ||
        (await hunt(mutant, THEMED_SEEDS - 1, LAST_THEMED_SEED, THEMED_SEEDS)) ||
        (await hunt(mutant, QUICK_SEEDS + 1, SEEDS)));
  const baseline = found && (await hunt(undefined, found.seed, found.seed));
  if (baseline) throw new Error(`Seed ${found.seed} fails with no mutant: ${baseline.what}`);
  return found;
}

async function hunt(mutant, firstSeed, lastSeed, step = 1) {
  const load = ({ path }) =>
    mutant && path === join(ROOT, mutant.file) ? { contents: mutatedSource(mutant), loader: "ts" } : undefined;
  const { file, remove } = await temporaryBundle(join(ROOT, "test/simulation/mutants/hunt.ts"), [
    { name: "mutant", setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, load) },
  ]);
  const args = ["--max-semi-space-size=64", file, firstSeed, lastSeed, step];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: HUNT_MS }).finally(remove);
  return stdout ? JSON.parse(stdout) : undefined;
}
