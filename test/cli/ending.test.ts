// What the CLI shows below the verdict of an array whose children failed.
import { createColors } from "picocolors";
import { expect, it } from "vitest";
import { detailsOf } from "../../cli/render/ending.ts";
import { childIdOf } from "../../core/array/ids.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { queuedJob } from "../support/records.ts";

/** Gives the lines about an array with one killed child for each of `hints`. The children's logs cannot be read. */
async function linesFor(hints) {
  const array = {
    ...queuedJob(),
    children: { reasons: { oom_killed: hints.length } },
    summary: { examples: { oom_killed: [...hints.keys()] } },
  };
  const children = hints.map((hint, index) => ({
    ...queuedJob(),
    id: childIdOf(array.id, index),
    name: `sweep[${index}]`,
    attempts: [{}],
    verdict: verdictOf("oom_killed", "run", "Killed.", { hint }),
  }));
  const client = { job: async (id) => children.find((child) => child.id === id), impatient: () => ({}) };
  const lines = await detailsOf(client, array, createColors(false));
  return lines.slice(2).map((line) => line.trim());
}

it("gives a hint once when every example has the same one", async () => {
  expect(await linesFor(["Ask for more.", "Ask for more."])).toEqual([
    "sweep[0]: Killed.",
    "sweep[1]: Killed.",
    "Hint: Ask for more.",
  ]);
});

it("gives each cause of one reason its own hint, below the children that it is for", async () => {
  expect(await linesFor(["Free the host.", "Ask for more.", "Ask for more."])).toEqual([
    "sweep[0]: Killed.",
    "Hint: Free the host.",
    "sweep[1]: Killed.",
    "sweep[2]: Killed.",
    "Hint: Ask for more.",
  ]);
});
