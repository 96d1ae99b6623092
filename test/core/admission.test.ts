import fc from "fast-check";
import { expect, it } from "vitest";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { DAY, GiB } from "../../core/units.ts";
import { hostWith, place, queuedJob, room } from "../support/records.ts";

const jobOf = (owner, file = {}) => ({ ...queuedJob({ resources: { cpu: 1, memory: 1 }, ...file }), owner });
const jobsOf = (owner, count, file) => Array.from({ length: count }, () => jobOf(owner, file));
const heldBy = (owner, ...size) => ({ [owner]: { ...room(...size), owner } });
const ownersPlaced = (jobs, hosts) =>
  place(jobs, hosts, 0).flatMap(({ job, decision }) => (decision.kind === "place" ? job.owner : []));

it("lets owners take turns within one pass, beginning with the oldest job", () => {
  expect(ownersPlaced([...jobsOf("a", 9), ...jobsOf("b", 9)], [hostWith("h")])).toEqual(["a", "b", "a", "b"]);
});

it("goes by each owner's largest share, so that much memory counts as much as many CPUs", () => {
  const hosts = [hostWith("h", { reservations: { ...heldBy("a", 0.5, 12), ...heldBy("b", 2, 1) } })];
  expect(ownersPlaced([jobOf("a"), jobOf("b")], hosts)).toEqual(["b"]);
});

it("puts a higher priority before an owner who holds less", () => {
  const hosts = [hostWith("h", { reservations: heldBy("a", 3, 1) })];
  expect(ownersPlaced([jobOf("b"), jobOf("a", { priority: 1 })], hosts)).toEqual(["a"]);
});

it("does not count an owner's waiting jobs against their others", () => {
  const gpus = [{ id: "GPU-0", name: "NVIDIA L4", memoryBytes: 22.5 * GiB }];
  const hosts = [hostWith("gpu", { gpus, reservations: heldBy("c", 4, 1, ["GPU-0"]) }), hostWith("cpu")];
  const jobs = [...jobsOf("a", 9, { resources: { gpu: 1 } }), ...jobsOf("a", 4), ...jobsOf("b", 4)];
  expect(ownersPlaced(jobs, hosts)).toEqual(["a", "b", "a", "b"]);
});

it("gives no owner two more of the same jobs than another who still waits", () => {
  const counts = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 2, maxLength: 5 });
  fc.assert(
    fc.property(counts, fc.integer({ min: 1, max: 15 }), (wanted, cpus) => {
      const owners = ownersPlaced(
        wanted.flatMap((count, owner) => jobsOf(String(owner), count)),
        [hostWith("h", { cpus })],
      );
      const got = wanted.map((_, owner) => owners.filter((one) => one === String(owner)).length);
      const leastOfWaiting = Math.min(...got.filter((count, owner) => count < wanted[owner]));
      expect(Math.max(...got)).toBeLessThanOrEqual(leastOfWaiting + 1);
    }),
  );
});

it("reports a defect on the job that brings it out, and places the next", () => {
  const broken = jobOf("a");
  broken.spec = { ...broken.spec, volumes: undefined };
  expect(place([broken, jobOf("a")], [hostWith("h")], 0).map(({ decision }) => decision)).toMatchObject([
    { kind: "wait", waiting: { message: expect.stringContaining("Berth failed to decide") } },
    { kind: "place" },
  ]);

  // The day for which it waits out the defect begins with the defect, however long the job had been queued by then.
  const decisionOn = (job, now) => place([job], [hostWith("h")], now)[0].decision;
  const { waiting, isOwnTrouble } = decisionOn(broken, DAY);
  const told = keptWaiting(broken, waiting, DAY, { isOwnTrouble });
  expect(decisionOn(told, 2 * DAY - 1).kind).toBe("wait");
  expect(decisionOn(told, 2 * DAY).verdict.reason).toBe("internal_error");
});
