// Lambda lets a function in a VPC go inactive after 14 idle days, and refuses to run it until it is back.
import { LambdaClient } from "@aws-sdk/client-lambda";
import { expect, it, onTestFinished } from "vitest";
import { asLinkError, invokeLink } from "../../adapters/aws/invoke-link.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { CloudPlane } from "../support/cloud-plane.ts";
import { FakeAws } from "../support/fake-aws.ts";

function deactivateLink(plane, forMs) {
  const until = plane.time + forMs;
  const refusal = Object.assign(new Error("The function is inactive"), { name: "ResourceNotReadyException" });
  plane.hosts.beforeDial = () => {
    if (plane.time < until) throw asLinkError(refusal);
  };
}

it.each([
  ["ResourceNotReadyException", "LinkUnavailable"],
  ["ENINotReadyException", "LinkUnavailable"],
  ["ResourceConflictException", "LinkUnavailable"],
  ["CodeArtifactUserPendingException", "LinkUnavailable"],
  ["TooManyRequestsException", "LinkUnavailable"],
  ["InvalidSubnetIDException", "InvalidSubnetIDException"],
])("takes Lambda's %s for %s", async (refusal, name) => {
  const aws = Object.assign(await FakeAws.start(), { refusesToInvoke: () => refusal });
  onTestFinished(() => aws.stop());
  const invoke = invokeLink(new LambdaClient({ endpoint: aws.url, maxAttempts: 1 }), { inside: "in", outside: "out" });
  await expect(invoke({ target: { isInstance: true, hops: [] } })).rejects.toMatchObject({ name });
});

it("keeps an instance whose boot was held up for longer than a boot may take, and says what its job waits for", async () => {
  const plane = await CloudPlane.start();
  deactivateLink(plane, 13 * MINUTE);
  const id = await plane.submit();
  await plane.pass(12 * MINUTE);
  expect((await plane.job(id)).waiting.message).toContain("Lambda cannot run Berth's link function yet");
  expect([(await plane.final(id)).state, plane.ec2.instances.length]).toEqual(["succeeded", 1]);
});

it("ends an instance that waits in vain to be dialled, and launches the next only after a pause", async () => {
  const plane = await CloudPlane.start();
  deactivateLink(plane, 33 * MINUTE);
  const id = await plane.submit();
  await plane.pass(32 * MINUTE);
  expect([(await plane.job(id)).waiting, plane.ec2.alive]).toEqual([
    { reason: "throttled", message: expect.stringContaining("ResourceNotReady") },
    [],
  ]);
  expect([(await plane.final(id)).state, plane.ec2.instances.length]).toEqual(["succeeded", 2]);
});

it("loses neither a running job nor one that is starting, though more checks fail than would lose a host", async () => {
  const plane = await CloudPlane.start();
  const running = await plane.submit({ env: { SECONDS: 120 }, resources: { cpu: 0.5, memory: "1GB" } });
  await plane.when(running, ({ state }) => state === "running");
  deactivateLink(plane, 8 * MINUTE);
  const starting = await plane.submit({ resources: { cpu: 0.5, memory: "1GB" } });
  await plane.pass(30 * SECOND);
  expect((await plane.job(starting)).attempts).toHaveLength(1);

  const jobs = [await plane.final(running), await plane.final(starting)];
  expect(jobs.map(({ attempts }) => attempts.map(({ verdict }) => verdict.reason))).toEqual([
    ["completed"],
    ["completed"],
  ]);
  expect(plane.ec2.instances).toHaveLength(1);
});
