import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/setup.ts"],
    // Generous, since tests wait for conditions: a timeout only ever ends a test that has already failed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 50 }, requireAssertions: true },
    maxWorkers: 4,
    // The verbose reporter is the one that prints why a test was skipped.
    reporters: ["verbose", "./test/support/no-skips.ts"],
  },
});
