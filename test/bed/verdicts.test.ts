import { beforeAll, expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { describeInBed } from "../support/in-bed.ts";
import { addCaseImages, verdictCases } from "./verdict-cases.ts";

describeInBed("the verdict on a job that", () => {
  const bed = dockerBed();
  beforeAll(() => addCaseImages(bed.registry));

  it.each(verdictCases)("%s", async (_, job, expected) => {
    const { verdict, attempts } = await bed.berth.final(
      await bed.submit({ ...job, image: bed.registry.name(job.image ?? "busybox") }),
    );

    expect(verdict, JSON.stringify(verdict)).toMatchObject(expected);
    expect(attempts.length).toBeLessThanOrEqual(1);
    expect(await bed.engine.containers()).toEqual([]);
    expect(bed.engine.cgroupsLeft()).toEqual([]);
  });
});
