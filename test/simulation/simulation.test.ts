import { expect, it } from "vitest";
import { simulate } from "./simulate.ts";

it("finds nothing wrong in a slice of the seeds", { timeout: 600_000 }, async () => {
  const violations = [];
  const { jobs, faults, instancesLaunched } = await simulate({ seeds: 21, onViolation: (one) => violations.push(one) });
  expect(violations).toEqual([]);
  expect(Math.min(jobs, faults, instancesLaunched)).toBeGreaterThan(20);
});

it.each([
  ["keeps the ending of a child that was never made, when its array is removed under a follower", 863],
  ["keeps the jobs of an instance that is silent for a while before EC2 has ever listed it", 8520],
  ["tells of a reboot that cuts short the log of a job which is being stopped", 1876],
  ["does not count a launch as failed because its job has grown since", 3183],
  ["publishes the ending of a job that was removed before its writer heard that it had ended", 9923],
  ["queues jobs again that never reached an idle host which Berth is shut out of", 9277],
])("%s", async (_, seed) => {
  const violations = [];
  await simulate({ seeds: 1, from: seed, onViolation: (one) => violations.push(one) });
  expect(violations).toEqual([]);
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

it("reports the rare branches that no seed has reached", async () => {
  const [{ unreached: afterOne }, { unreached: afterThree }] = [
    await simulate({ seeds: 1 }),
    await simulate({ seeds: 3 }),
  ];
  expect(afterOne).not.toContain("verdict: completed");
  expect(afterThree).toContain("verdict: provision_failed");
  expect(afterThree.length).toBeLessThan(afterOne.length);
});
