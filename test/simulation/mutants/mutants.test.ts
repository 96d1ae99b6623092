// `npm run simulate:mutants` takes minutes, and hunts them all. These keep it honest in between.
import { expect, it } from "vitest";
import { MUTANTS } from "./mutants.ts";
import { huntFor, mutatedSource } from "./mutate.ts";

it("finds the one place that each mutant changes", () => {
  for (const mutant of MUTANTS) expect(() => mutatedSource(mutant)).not.toThrow();
});

it.each([
  ["ignores disk", "overcommitted"],
  ["ignores GPUs", "overcommitted"],
  ["a stop does nothing", "late"],
  ["makes one that nobody asked for", "wrongAttempts"],
  ["passes its concurrency by one", "overcommitted"],
])("catches the mutant '%s' as %s", { timeout: 600_000 }, async (name, kind) => {
  expect(await huntFor(MUTANTS.find((mutant) => mutant.name === name))).toMatchObject({ kind });
});
