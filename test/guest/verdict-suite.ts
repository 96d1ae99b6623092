import assert from "node:assert";
import { beforeAll, describe, expect, it } from "vitest";
import { addCaseImages, verdictCases } from "../bed/verdict-cases.ts";

/** Only root can see a file that is deleted but open. Without root the verdict stands, and does not say who is to blame. */
const withoutRoot = {
  "fills the disk through a file that it has deleted": { reason: "disk_full", evidence: { filledBy: "unknown" } },
};

/**
 * An emulated job takes a quarter of a minute. So unless BERTH_ALL_CASES is set, a guest runs only those of the test bed's cases
 * whose evidence differs from the bed's. The bed has overlay2, so it is on containerd's store that pulls and disks differ most.
 */
export const ON_CONTAINERD = [
  "loses a child for memory and exits 0",
  "fills the disk in silence and cleans up",
  "has an image too large for the disk",
  "has an image that does not exist",
  "has an image that it may not pull",
  "has an image listed for another platform",
  "has an image built for another platform",
];

/** Here it is the lack of root that differs. witness-suite.ts adds kills for memory, exit 137 and /dev/shm. */
export const ON_OVERLAY2 = [
  "fills the disk",
  "fills the disk through a file that it has deleted",
  "has an image that does not exist",
];

/** The test bed's cases of these names, one after another, on a guest. */
export function verdictSuite(host, names) {
  const caseOf = (name) => verdictCases.find(([own]) => own === name) ?? assert.fail(`There is no case "${name}".`);
  const cases = process.env.BERTH_ALL_CASES ? verdictCases : names.map(caseOf);
  describe("the verdict on a job that", () => {
    beforeAll(() => addCaseImages(host.registry));

    it.each(cases)("%s", async (name, job, expected) => {
      const { verdict, attempts } = await host.run({ ...job, image: host.registry.name(job.image ?? "busybox") });
      expect(verdict, JSON.stringify(verdict)).toMatchObject(withoutRoot[name] ?? expected);
      expect(attempts.length).toBeLessThanOrEqual(1);
      if (verdict.reason === "oom_killed") expect(verdict.evidence.peakBytes).toBe(verdict.evidence.limitBytes);
    });
  });

  it("all those jobs leave no container, and one slice between them", async () => {
    expect(await host.containers()).toEqual([]);
    expect(await host.parentCgroups()).toEqual([expect.stringMatching(/system.slice\/system-berth_\w+_0\.slice$/)]);
  });
}
