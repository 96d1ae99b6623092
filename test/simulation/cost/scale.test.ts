// The counts behind docs/performance.md, at a size that runs in seconds. They are counts, so they do not vary.
import { expect, it } from "vitest";
import { callsBeforeStart, cleanJob, idleStack, loggingJob, readsForPlacement, readsWith } from "./costs.ts";
import { dollarsFor, STANDING_DOLLARS } from "./prices.ts";
import { burst } from "./scale.ts";

it("makes no more calls for a job on a fleet five times as large, and passes no limit", async () => {
  const [small, large] = [await burst({ jobs: 30, hosts: 12 }), await burst({ jobs: 150, hosts: 60 })];
  expect([large.violations, large.peaks.filter(({ peak, limit }) => peak > limit)]).toEqual([[], []]);
  for (const measure of ["calls", "DynamoDB read units", "DynamoDB write units"])
    expect(large.perJob[measure] / small.perJob[measure], measure).toBeLessThan(1.2);
});

it.each([
  ["none waits for room", { jobs: 100, hosts: 100 }],
  ["most wait for room", { jobs: 400, hosts: 40 }],
])("takes at most 22 write units for a job in a burst where %s", async (_, size) => {
  const { perJob } = await burst(size);
  expect(perJob["DynamoDB write units"]).toBeLessThanOrEqual(22);
});

it("lists and sweeps with the same reads, however many jobs have finished", async () => {
  const none = await readsWith(0);
  expect([await readsWith(2000), none.ps.calls > 0]).toEqual([none, true]);
});

it.each([
  ["alike", undefined],
  ["each of its own size", (place) => 1 + 7 * place],
])("places a job with no more reads from a queue of 10,000 than from one of 100, %s", async (_, memoryGiBOf) => {
  const [short, long] = [await readsForPlacement(100, memoryGiBOf), await readsForPlacement(10_000, memoryGiBOf)];
  expect(long.units / short.units).toBeLessThan(1.5);
});

it("starts a job in 18 calls, and runs a clean one within its budget", async () => {
  const used = await cleanJob();
  expect([await callsBeforeStart(), used.transitions]).toEqual([18, 10]);
  // For the end of its pull and for its own, and none for its usage or its log.
  expect(used.doorbells).toBeLessThanOrEqual(2);
  expect(dollarsFor(used)).toBeLessThan(0.001);
});

// The target for an idle month is $2, and is missed: see docs/performance.md. This keeps the cost from growing further.
it("costs under $2.27 a month idle, and under $0.002 more for each hour that a job logs", async () => {
  const idleHourly = dollarsFor(await idleStack(6)) / 6;
  expect(Object.values(STANDING_DOLLARS).reduce((sum, part) => sum + part, idleHourly * 730)).toBeLessThan(2.27);
  const { used } = await loggingJob(6);
  expect(used["S3 writes"]).toBeGreaterThan(300);
  expect(dollarsFor(used) / 6 - idleHourly).toBeLessThan(0.002);
});
