import { beforeAll, describe, expect, it } from "vitest";
import { addCaseImages } from "../bed/verdict-cases.ts";

/** Only root can see a file that is deleted but open. Without root the verdict stands, and does not say who is to blame. */
const withoutRoot = {
  "fills the disk through a file that it has deleted": { reason: "disk_full", evidence: { filledBy: "unknown" } },
};

/** Verdict cases of the test bed, one after another, on a guest. */
export function verdictSuite(host, cases) {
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
