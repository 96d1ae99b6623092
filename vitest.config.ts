import { defineConfig } from "vitest/config";
import { bundleTests } from "./test/support/bundle-tests.ts";
import { LongestFirst } from "./test/support/longest-first.ts";

export default defineConfig({
  plugins: [bundleTests],
  test: {
    include: ["test/**/*.test.ts"],
    // Many tests wait in real time, so it takes four files at once to keep two cores busy.
    maxWorkers: 4,
    setupFiles: ["test/support/setup.ts"],
    // Generous, since tests wait for conditions: a timeout only ever ends a test that has already failed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 50 }, requireAssertions: true },
    sequence: { sequencer: LongestFirst },
    // The verbose reporter is the one that prints why a test was skipped.
    reporters: ["verbose", "./test/support/no-skips.ts"],
  },
});
