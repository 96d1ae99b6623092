// The synthesized bundles, against stand-ins for AWS, with a real SSH host and a real engine.
import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, it } from "vitest";
import { fleetBed } from "../support/fleet-bed.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";
import { Stack } from "../support/stack.ts";

describeInBed("the stack, with an SSH fleet", () => {
  const bed = fleetBed();
  let stack;
  let host;

  const submit = async (job) => (await stack.request("POST", "/v1/jobs", { image: bed.image, ...job })).body.id;
  const hosts = async () => (await stack.request("GET", "/v1/fleets")).body.fleets.flatMap((fleet) => fleet.hosts);
  const stateOf = async ({ attempts }) =>
    (await until(() => stack.endings.find(({ name }) => name.startsWith(attempts[0].id)))).states.at(-1);

  beforeAll(async () => {
    [stack, host] = await Promise.all([Stack.deploy(), bed.newHost()]);
    const hops = [{ ...host.entry, user: "ops", keys: ["k"], hostKeys: [] }];
    await stack.request("PUT", "/v1/fleets/lab", {
      hosts: [{ hops }],
      privateKeys: { k: readFileSync(bed.key, "utf8") },
    });
    await until(async () => (await hosts())[0].state === "ready");
  });
  afterAll(() => stack?.aws.stop());

  it("finishes a job on its host's doorbell alone, with no schedule, and has its log in the bucket", async () => {
    const id = await submit({ commands: "echo hi" });
    const job = await until(async () => (await stack.request("GET", `/v1/jobs/${id}`)).body.verdict && stack.final(id));
    expect([job.state, await stateOf(job)]).toEqual(["succeeded", "Completed"]);
    expect((await stack.request("GET", `/v1/jobs/${id}/logs`)).body.chunks).toEqual([
      { stream: "stdout", data: btoa("hi\n") },
    ]);
  });

  it("lets nobody ring without the host's token", async () => {
    const ring = await stack.request("POST", "/v1/doorbell/lab-0", undefined, {
      userArn: null,
      headers: { authorization: "Bearer guess" },
    });
    expect(ring.status).toBe(401);
  });

  it("finishes every job on the schedule alone when every doorbell is dropped", async () => {
    stack.dropsDoorbells = true;
    const huge = bed.registry.add("huge", { layers: [await layer([{ name: "zeros", zeroMegabytes: 400 }])] });
    const endings = [];
    for (const job of [
      { commands: "true" },
      { commands: "exec tail /dev/zero", resources: { memory: "32MB" } },
      { image: huge },
    ]) {
      endings.push(await stateOf(await stack.final(await submit(job))));
    }
    expect(endings).toEqual(["Completed", "OutOfMemory", "DiskFull"]);
    expect(stack.droppedDoorbells).toBeGreaterThan(0);
  });

  it("keeps the key in Parameter Store and out of the table, until the fleet is removed", async () => {
    expect([...stack.aws.parameters.values()]).toMatchObject([
      { Type: "SecureString", Value: readFileSync(bed.key, "utf8") },
    ]);
    expect(await stack.dumpTable()).not.toContain("PRIVATE KEY");

    await stack.request("DELETE", "/v1/fleets/lab");
    await until(async () => (await stack.sweep()) ?? (await hosts()).length === 0);
    await expect.poll(() => [stack.aws.parameters.size, readdirSync(host.home), stack.errors]).toEqual([0, [], []]);
  });
});
