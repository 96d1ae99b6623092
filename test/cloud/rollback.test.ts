// A first deploy that fails late is rolled back after its sweep has begun to run. CloudFormation then deletes even a
// bucket that a destroy would keep, but only if it is empty.
import { expect, it } from "vitest";
import { cleanUp } from "../../control/stack/cleanup.ts";
import { MINUTE } from "../../core/units.ts";
import { CloudPlane } from "../support/cloud-plane.ts";

const rollBack = (plane) => cleanUp(plane.services, false, plane.time + 10 * MINUTE);
const countsIn = ({ aws, ec2 }) => ({
  objects: aws.s3.objects.size,
  parameters: aws.parameters.size,
  instances: ec2.alive.length,
});

it("leaves no object, parameter or instance, though the stack is one that retains its data", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: 1 } });
  await plane.until(() => plane.ec2.alive.length > 0);
  expect(countsIn(plane)).toEqual({ objects: 1, parameters: 1, instances: 1 });
  await rollBack(plane);
  await plane.pass(2 * MINUTE);
  expect(countsIn(plane)).toEqual({ objects: 0, parameters: 0, instances: 0 });
});

it("stores no catalogue that a sweep was still reading when the clean-up ran", async () => {
  let hasRolledBack = false;
  const prepare = (plane) => {
    plane.ec2.before = async (action) => {
      if (action !== "DescribeSpotPriceHistory" || hasRolledBack) return;
      await rollBack(plane);
      hasRolledBack = true;
    };
  };
  const plane = await CloudPlane.start({ prepare });
  expect([hasRolledBack, plane.aws.s3.objects.size]).toEqual([true, 0]);
});

it("keeps jobs' files in a bucket that is retained", async () => {
  const plane = await CloudPlane.start();
  plane.aws.s3.objects.set("files/a", { body: Buffer.from("a") });
  await rollBack(plane);
  expect([...plane.aws.s3.objects.keys()]).toEqual(["files/a"]);
});
