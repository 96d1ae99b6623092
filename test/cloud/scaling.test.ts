import { expect, it } from "vitest";
import { dispatch } from "../../control/queue/dispatch.ts";
import { startingAt } from "../../core/array/learning.ts";
import { GiB, MINUTE, SECOND } from "../../core/units.ts";
import { CloudPlane } from "../support/cloud-plane.ts";

const typesIn = ({ ec2 }) => ec2.instances.map(({ type }) => type.name);
const lasting = (SECONDS, rest = {}) => ({ env: { SECONDS }, ...rest });

it("launches one safe instance for a first job, uses it for the next, and ends it when it has been idle", async () => {
  const plane = await CloudPlane.start({ fleet: { tags: { team: "ml" } } });
  const id = await plane.submit(lasting(600, { resources: { memory: "8GB" } }));
  await plane.pass(10 * SECOND);
  expect(await plane.job(id)).toMatchObject({
    state: "provisioning",
    waiting: { message: expect.stringContaining("on-demand r6i.large") },
  });

  const job = await plane.final(id);
  expect(job.attempts).toMatchObject([
    { instance: { type: "r6i.large", price: 0.126 }, verdict: { reason: "completed" } },
  ]);
  expect(job.estimatedCost).toBeCloseTo((0.126 * job.attempts[0].instance.share * 10.5) / 60, 2);
  const [{ request, tags }] = plane.ec2.instances;
  expect(tags).toMatchObject({ team: "ml", "berth-deployment": "ours", "berth-host": job.attempts[0].host });
  expect(request).toMatchObject({
    BlockDeviceMapping: [
      {
        DeviceName: "/dev/xvda",
        Ebs: { VolumeSize: "100", VolumeType: "gp3", Encrypted: "true", DeleteOnTermination: "true" },
      },
    ],
    MetadataOptions: { HttpTokens: "required", HttpPutResponseHopLimit: "1" },
    InstanceInitiatedShutdownBehavior: "terminate",
  });
  expect(atob(request.UserData)).not.toMatch(/PRIVATE KEY|token/i);

  await plane.pass(4 * MINUTE);
  const { finishedAt } = await plane.final(await plane.submit());
  await plane.empty();
  expect(plane.ec2.instances.map(({ endedAt }) => Math.floor((endedAt - Date.parse(finishedAt)) / MINUTE))).toEqual([
    5,
  ]);
  expect(plane.errors).toEqual([]);
});

it.each([
  [{}, "m6i.large"],
  [{ resources: { memory: "1GB" } }, "c6i.large"],
  [{ resources: { cpu: 0.1 } }, "m6i.large"],
  [{ resources: { cpu: "arm" } }, "m7g.large"],
  [{ resources: { gpu: 1 } }, "g4dn.xlarge"],
  [{ resources: { gpu: "24GB.." } }, "g6.xlarge"],
  [{ resources: { gpu: "L4:2" } }, "g6.12xlarge"],
  [{ resources: { cpu: 100 } }, "m6i.metal"],
  [{ instance_types: ["t3", "m6i.4xlarge"] }, "t3.large"],
  [{ max_price: 0.061 }, "t3.large"],
  [{ instance_types: ["m*.large"] }, "m6i.large"],
])("runs %j on %s", async (job, type) => {
  const plane = await CloudPlane.start();
  expect([(await plane.final(await plane.submit(job))).state, typesIn(plane)]).toEqual(["succeeded", [type]]);
});

it.each([
  [{ resources: { cpu: 200 } }, /asks for 200 CPUs; the largest type, m6i.metal, has 128/],
  [{ resources: { gpu: "H100" } }, /1 GPU \(H100\); the largest type, g6.12xlarge.*L4/],
  [{ resources: { gpu: 1 }, max_price: 0.1 }, /g4dn.xlarge, costs \$0.526 an hour, and max_price is \$0.1/],
  [{ instance_types: ["z9.huge"] }, /no instance type that both/],
  [{ privileged: true }, /fleet default does not allow/],
  [{ creation_policy: "reuse" }, /creation_policy/],
])("refuses %j at once, and launches nothing", async (file, message) => {
  const plane = await CloudPlane.start();
  const id = await plane.submit(file);
  await plane.pass(0);
  expect([(await plane.job(id)).verdict, typesIn(plane)]).toMatchObject([
    { reason: "unschedulable", message: expect.stringMatching(message) },
    [],
  ]);
});

it("packs waiting jobs onto one launch where that is cheaper, and not where it is not", async () => {
  const launchesFor = async (resources) => {
    const plane = await CloudPlane.start();
    for (let count = 0; count < 3; count++) await plane.submit(lasting(600, { resources }));
    await plane.pass(MINUTE);
    return typesIn(plane);
  };
  expect(await launchesFor({ memory: "8GB" })).toEqual(["r6i.xlarge"]);
  expect(await launchesFor({ cpu: 2, memory: "12GB" })).toEqual(Array(3).fill("r6i.large"));
});

it("never has more than three instances for a burst of 100 jobs on nodes: 0..3, though reads lag and passes overlap", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: "0..3" } });
  plane.ec2.lagMs = 30 * SECOND;
  const ids = [];
  for (let count = 0; count < 100; count++)
    ids.push(await plane.submit(lasting(20, { resources: { cpu: 2, memory: "4GB" } })));
  await Promise.all([1, 2, 3].map(() => dispatch(plane.services, { Records: [] })));

  await plane.until(async () => (await plane.request("GET", "/v1/jobs?limit=1")).body.jobs.length === 0, MINUTE);
  await plane.empty();
  const jobs = await Promise.all(ids.map((id) => plane.job(id)));
  expect([plane.ec2.mostAtOnce, plane.ec2.instances.length, plane.errors]).toEqual([3, 3, []]);
  expect(jobs.filter(({ state, attempts }) => state !== "succeeded" || attempts.length !== 1)).toEqual([]);
});

it("keeps all fleets together under maxInstances, and makes way for a job that no instance suits", async () => {
  const plane = await CloudPlane.start({ maxInstances: 1, fleet: { idle_duration: "off" } });
  await plane.request("PUT", "/v1/fleets/gpu", { nodes: "0..4", resources: { gpu: 1 } });
  const small = await plane.submit(lasting(300));
  await plane.when(small, ({ state }) => state === "running");
  const large = await plane.submit({ fleets: "gpu" });
  expect((await plane.when(large, ({ waiting }) => waiting.reason === "busy")).waiting.message).toContain(
    "limit of 1 instance (maxInstances)",
  );

  const states = [(await plane.final(large)).state, (await plane.job(small)).state];
  expect([states, typesIn(plane), plane.ec2.mostAtOnce]).toEqual([
    ["succeeded", "succeeded"],
    ["m6i.large", "g4dn.xlarge"],
    1,
  ]);
});

it("keeps nodes.min warm, replaces one that is lost, and ends them all when the fleet is removed", async () => {
  const plane = await CloudPlane.start();
  expect((await plane.request("PUT", "/v1/fleets/warm", { nodes: "2..3", instance_types: ["c6i.large"] })).status).toBe(
    202,
  );
  await plane.pass(15 * MINUTE);
  plane.ec2.end(plane.ec2.alive[0], "Server.InternalError");
  await plane.pass(10 * MINUTE);
  const { fleets } = (await plane.request("GET", "/v1/fleets")).body;
  expect([
    fleets.map(({ name, hosts }) => [name, hosts.map(({ state }) => state)]),
    plane.ec2.instances.length,
  ]).toEqual([
    [
      ["warm", ["ready", "ready"]],
      ["default", []],
    ],
    3,
  ]);

  await plane.request("DELETE", "/v1/fleets/warm");
  await plane.empty();
  expect((await plane.request("DELETE", "/v1/fleets/default")).status).toBe(409);
});

it("launches a larger instance or disk for a job that grows", async () => {
  const plane = await CloudPlane.start();
  const memory = await plane.final(
    await plane.submit({ env: { MEMORY_GB: 11 }, resources: { memory: "3GB" }, on_oom: { grow: 4, max: "64GB" } }),
  );
  const disk = await plane.final(await plane.submit({ env: { DISK_GB: 150 }, on_disk_full: { max: "1TB" } }));
  expect(memory.attempts.map(({ instance, verdict }) => [instance.type, verdict.reason])).toEqual([
    ["c6i.large", "oom_killed"],
    ["r6i.large", "completed"],
  ]);
  expect(disk.attempts.map(({ verdict }) => verdict.reason)).toEqual(["disk_full", "completed"]);
  expect(Number(plane.ec2.instances.at(-1).request.BlockDeviceMapping[0].Ebs.VolumeSize)).toBeGreaterThan(192);
});

it("learns that a type has less memory than it seemed to, and goes to a larger one without a loop", async () => {
  const plane = await CloudPlane.start();
  plane.hosts.memoryShare = 0.8;
  const job = { resources: { memory: "3.3GB" }, idle_duration: 0 };
  const id = await plane.submit(job);
  const launches = async () => (await plane.services.jobs.get(id)).launches;
  await plane.until(async () => (await launches()).failures > 0, SECOND);
  expect(await launches()).toMatchObject({ failures: 1, lastFault: { kind: "small" } });
  const first = await plane.final(id);
  await plane.empty();
  await plane.final(await plane.submit(job));
  expect([first.state, first.attempts[0].reserved.memoryBytes > 3.29 * GiB, typesIn(plane)]).toEqual([
    "succeeded",
    true,
    ["c6i.large", "m6i.large", "m6i.large"],
  ]);
});

/** Does to a queued job what its array would do on learning a size. */
const grow = ({ services }, id, memoryBytes) => services.jobs.update(id, (job) => startingAt(job, { memoryBytes }));

it("does not count an instance as too small for a job that has grown while the instance booted", async () => {
  const plane = await CloudPlane.start();
  const id = await plane.submit({ resources: { memory: "1GB" } });
  await plane.until(() => plane.ec2.instances.length > 0, SECOND);
  await grow(plane, id, 8 * GiB);
  const launches = [];
  await plane.until(async () => {
    const job = await plane.services.jobs.get(id);
    launches.push(job.launches.failures);
    return job.verdict;
  }, SECOND);
  expect([Math.max(...launches), typesIn(plane)]).toEqual([0, ["c6i.large", "r6i.large"]]);
});

it("counts an instance as too small for a job that had grown before the launch", async () => {
  const plane = await CloudPlane.start();
  plane.hosts.memoryShare = 0.8;
  const id = await plane.submit({ resources: { memory: "1GB" } });
  await grow(plane, id, Math.round(3.3 * GiB));
  const launches = async () => (await plane.services.jobs.get(id)).launches;
  await plane.until(async () => (await launches()).failures > 0, SECOND);
  expect(await launches()).toMatchObject({ failures: 1, lastFault: { kind: "small" } });
});

it("shows offers with their prices; with none to be had it says so, goes by size, and invents no cost", async () => {
  const job = { image: "any", resources: { memory: "8GB" }, spot_policy: "auto" };
  const priced = await CloudPlane.start();
  const { offers, note } = (await priced.request("POST", "/v1/offers", job)).body;
  expect([offers[0], note]).toMatchObject([
    { type: "r6i.large", market: "spot", zone: "us-east-1b", price: 0.0378 },
    null,
  ]);

  const plane = await CloudPlane.start({ prepare: ({ ec2 }) => Object.assign(ec2, { hasPrices: false }) });
  expect((await plane.request("POST", "/v1/offers", job)).body).toMatchObject({
    note: expect.stringMatching(/ranks instance types by size.*not authorized/),
  });
  expect(await plane.final(await plane.submit(job))).toMatchObject({
    estimatedCost: null,
    attempts: [{ instance: { type: "r6i.large", price: null } }],
  });
  expect((await plane.final(await plane.submit({ ...job, max_price: 5 }))).verdict.message).toContain("no price");

  plane.ec2.hasPrices = true;
  await plane.pass(11 * MINUTE);
  expect((await plane.request("POST", "/v1/offers", job)).body.offers[0].price).toBe(0.0378);
});

it("keeps each booting host for the job that it was launched for", async () => {
  const plane = await CloudPlane.start();
  const ids = [];
  for (const cpu of [1, 2, 4, 8, 16]) {
    ids.push(await plane.submit(lasting(600, { resources: { cpu } })));
    await plane.pass(2 * SECOND);
  }
  for (const id of ids) await plane.when(id, ({ state }) => state === "running");
  expect(typesIn(plane)).toHaveLength(5);
});

it("gives a full fleet's new instance to a job of higher priority, as soon as it is ready", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: "0..1" } });
  const first = await plane.submit(lasting(60, { resources: { cpu: 2 } }));
  await plane.pass(10 * SECOND);
  const urgent = await plane.submit(lasting(60, { resources: { cpu: 2 }, priority: 100 }));
  await plane.pass(SECOND);
  expect((await plane.job(urgent)).waiting.message).toContain("to boot");
  const [later, sooner] = [await plane.final(first), await plane.final(urgent)];
  expect(Date.parse(sooner.finishedAt)).toBeLessThan(Date.parse(later.finishedAt));
});

it("lets the jobs ahead finish on an instance before it makes way for one behind", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: "0..1", instance_types: ["m6i.large", "g4dn.xlarge"] } });
  for (let count = 0; count < 4; count++) await plane.submit(lasting(60, { resources: { cpu: 2 } }));
  await plane.final(await plane.submit({ resources: { gpu: 1 } }));
  expect(typesIn(plane)).toEqual(["m6i.large", "g4dn.xlarge"]);
});

it("replaces a warm instance that its fleet no longer allows, and pauses when warm ones keep failing", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: "1..2", resources: { gpu: 1 } } });
  await plane.request("PUT", "/v1/fleets/default", { nodes: "1..2", instance_types: ["c6i.large"] });
  await plane.until(() => plane.ec2.alive[0]?.attempts && plane.ec2.alive[0].type.name === "c6i.large", MINUTE);
  plane.ec2.end(plane.ec2.alive[0], "Client.InstanceInitiatedShutdown");
  await plane.pass(20 * MINUTE);
  const [{ cloud }] = (await plane.request("GET", "/v1/fleets")).body.fleets;
  expect([typesIn(plane), cloud.problem]).toEqual([
    ["g4dn.xlarge", "c6i.large"],
    expect.stringContaining("soon after it was ready"),
  ]);
});
