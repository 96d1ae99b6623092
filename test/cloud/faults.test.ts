import { describe, expect, it } from "vitest";
import { repeatLaunch } from "../../control/instances/boot.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { CloudPlane } from "../support/cloud-plane.ts";
import { Ec2Error } from "../support/fake-ec2.ts";

/** EC2 refuses each launch for which `codeFor` gives a code. */
function refusing(plane, codeFor) {
  plane.ec2.before = (action, request) => {
    const code = action === "RunInstances" && codeFor(request);
    if (code) throw new Ec2Error(code);
  };
}
const poolOf = ({ instance }) => `${instance.type} ${instance.zone}`;
const launchCalls = ({ ec2 }) => ec2.calls.filter(({ action }) => action === "RunInstances").length;

it.each([
  ["InsufficientInstanceCapacity", "no_capacity", "shortage", "no_capacity", [8, 10]],
  ["VcpuLimitExceeded", "quota_exceeded", "quota", undefined, [0, 0]],
  ["TagPolicyViolation", "provision_failed", "setup", undefined, [0, 0]],
  ["UnauthorizedOperation", "provision_failed", "setup", undefined, [0, 0]],
])(
  "ends a job that always meets %s as %s, with AWS's words and a remedy",
  async (code, reason, cause, waitsFor, [least, most]) => {
    const plane = await CloudPlane.start();
    refusing(plane, () => code);
    const id = await plane.submit({ retry: { on_events: "no-capacity", duration: "8m" } });
    await plane.pass(30 * SECOND);
    expect((await plane.job(id)).waiting?.reason).toBe(waitsFor);

    const { verdict, submittedAt, finishedAt } = await plane.final(id);
    expect(verdict).toMatchObject({ reason, phase: "provision", evidence: { cause, code }, hint: expect.any(String) });
    expect(verdict.message).toContain("in EC2's own words");
    expect(Math.floor((Date.parse(finishedAt) - Date.parse(submittedAt)) / MINUTE)).toSatisfy(
      (minutes) => minutes >= least && minutes <= most,
    );
    expect(launchCalls(plane)).toBeLessThan(waitsFor ? 40 : 2);
    await plane.empty();
  },
);

it.each(["RequestLimitExceeded", "InternalError"])("lets a job wait while each launch meets %s", async (code) => {
  const plane = await CloudPlane.start();
  let refusal = code;
  refusing(plane, () => refusal);
  const id = await plane.submit();
  await plane.pass(45 * MINUTE);
  expect(await plane.job(id)).toMatchObject({
    verdict: null,
    waiting: { message: expect.stringContaining("own words") },
  });
  refusal = undefined;
  expect((await plane.final(id)).state).toBe("succeeded");
});

it("gives up on instances that never boot after three, says what their console said, and ends them", async () => {
  const plane = await CloudPlane.start();
  plane.hosts.bootMs = HOUR;
  const { verdict } = await plane.final(await plane.submit());
  await plane.empty();
  expect([verdict, plane.ec2.instances.length]).toMatchObject([
    { reason: "provision_failed", evidence: { cause: "boot" } },
    3,
  ]);
  expect(verdict.message).toMatch(/not ready in 10 min: did not answer.*failed to run user data/);
});

it("names a launch that succeeds and then ends at once, and a machine image that does not exist", async () => {
  const plane = await CloudPlane.start();
  plane.ec2.onLaunch = (instance) => plane.ec2.end(instance, "Client.InvalidKMSKey.InvalidState");
  expect((await plane.final(await plane.submit())).verdict.evidence).toMatchObject({
    cause: "setup",
    code: "Client.InvalidKMSKey.InvalidState",
  });
  await plane.request("PUT", "/v1/fleets/own", { nodes: "0..1", machine_images: { x86: "ami-deadbeef" } });
  expect((await plane.final(await plane.submit({ fleets: "own" }))).verdict.message).toContain("ami-deadbeef");
  await plane.empty();
});

it("goes across zones and types and from spot to on-demand, and remembers the shortages for a few minutes", async () => {
  const plane = await CloudPlane.start();
  refusing(
    plane,
    ({ InstanceMarketOptions, SubnetId }) =>
      (InstanceMarketOptions || SubnetId === "subnet-a") && "InsufficientInstanceCapacity",
  );
  const job = { env: { SECONDS: 900 }, resources: { cpu: 2 }, spot_policy: "auto", max_price: 0.1 };
  const placed = async () =>
    (await plane.when(await plane.submit(job), ({ attempts }) => attempts[0])).attempts[0].instance;
  expect(await placed()).toMatchObject({ market: "on-demand", zone: "us-east-1b", type: "c6i.large" });
  const calls = launchCalls(plane);
  await placed();
  expect(launchCalls(plane)).toBe(calls + 1);

  refusing(plane, () => undefined);
  await plane.pass(3 * MINUTE);
  expect((await placed()).market).toBe("spot");
  expect(plane.ec2.instances.at(-1).request.InstanceMarketOptions.SpotOptions.MaxPrice).toBe("0.1");
});

it("falls back to on-demand when the account cannot make spot's role, and to smaller instances under a quota", async () => {
  const plane = await CloudPlane.start();
  refusing(plane, ({ InstanceMarketOptions, InstanceType }) =>
    InstanceMarketOptions
      ? "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
      : InstanceType.endsWith("xlarge") && "VcpuLimitExceeded",
  );
  const ids = [];
  for (const spot_policy of ["auto", "auto", "auto", "spot"])
    ids.push(await plane.submit({ resources: { memory: "8GB" }, spot_policy }));
  const verdicts = [];
  for (const id of ids) verdicts.push((await plane.final(id)).verdict);
  expect(verdicts.map(({ reason }) => reason)).toEqual(["completed", "completed", "completed", "provision_failed"]);
  expect(verdicts[3].hint).toContain("create-service-linked-role");
});

it("waits out a throttle with the same token, and a shortage that passes", async () => {
  const plane = await CloudPlane.start();
  const until = plane.time + 5 * MINUTE;
  refusing(
    plane,
    () => plane.time < until && (launchCalls(plane) < 3 ? "RequestLimitExceeded" : "InsufficientInstanceCapacity"),
  );
  expect([(await plane.final(await plane.submit())).state, plane.ec2.instances.length]).toEqual(["succeeded", 1]);
  const tokens = plane.ec2.calls.flatMap(({ parameters }) => parameters.ClientToken ?? []);
  expect(new Set(tokens.slice(0, 3)).size).toBe(1);
});

it("sends a throttled launch again only once, when two checks have both read that it is due", async () => {
  const plane = await CloudPlane.start();
  refusing(plane, () => "RequestLimitExceeded");
  await plane.submit();
  await plane.pass(SECOND);
  const [host] = await plane.services.hosts.all();
  const before = launchCalls(plane);
  await repeatLaunch(plane.services, host);
  await repeatLaunch(plane.services, host);
  expect(launchCalls(plane) - before).toBe(1);
});

it.each([
  ["with its notice", true, false],
  ["with no notice", false, false],
  ["with every event lost", true, true],
])(
  "moves a job off a spot instance that is taken back %s, without spending its retries",
  async (_, warns, dropsEvents) => {
    const plane = Object.assign(await CloudPlane.start(), { dropsEvents });
    const id = await plane.submit({
      env: { SECONDS: 600 },
      spot_policy: "spot",
      retry: { on_events: "error", attempts: 2 },
    });
    for (let number = 1; number <= 3; number++) {
      const { attempts } = await plane.when(
        id,
        ({ state, attempts }) => state === "running" && attempts.length === number,
      );
      const instance = plane.ec2.instances.find((one) => one.id === attempts.at(-1).instance.id);
      if (warns) plane.ec2.warn(instance);
      await plane.pass(warns ? 2 * MINUTE : 0);
      plane.ec2.end(instance, "Server.SpotInstanceTermination");
      await plane.pass(dropsEvents ? MINUTE : 0);
      expect((await plane.job(id)).attempts[number - 1].verdict).toMatchObject({
        reason: "spot_interrupted",
        evidence: { cause: warns && !dropsEvents ? "notice" : "reclaimed" },
      });
    }
    const { state, attempts } = await plane.final(id);
    expect([state, poolOf(attempts[0]) === poolOf(attempts[1]), plane.hosts.killed]).toEqual(["succeeded", false, []]);
    await plane.empty();
  },
);

it("says so when a spot instance is taken back as it boots, and runs a job only once if it has retry: false", async () => {
  const plane = await CloudPlane.start();
  const id = await plane.submit({ env: { SECONDS: 600 }, spot_policy: "spot", retry: false });
  await plane.pass(5 * SECOND);
  plane.ec2.end(plane.ec2.alive[0], "Server.SpotInstanceTermination");
  await plane.pass(0);
  expect((await plane.job(id)).waiting.message).toContain("took the spot instance back while it booted");

  await plane.when(id, ({ state }) => state === "running");
  plane.ec2.end(plane.ec2.alive[0], "Server.SpotInstanceTermination");
  expect(await plane.final(id)).toMatchObject({ verdict: { reason: "spot_interrupted" }, attempts: [{}] });
});

it("calls an instance that somebody terminated, or that went silent, host_lost, and ends it", async () => {
  const plane = await CloudPlane.start();
  const causes = [];
  for (const lose of [() => plane.ec2.end(plane.ec2.alive[0]), () => Object.assign(plane.hosts, { bootMs: HOUR })]) {
    const id = await plane.submit({ env: { SECONDS: 6000 } });
    await plane.when(id, ({ state }) => state === "running");
    lose();
    const { reason, evidence } = (await plane.final(id)).verdict;
    causes.push([reason, evidence.cause]);
    await plane.empty();
  }
  expect(causes).toEqual([
    ["host_lost", "terminated"],
    ["host_lost", "silence"],
  ]);
});

it("waits for a quota only where its own instances hold some, and takes it back from an idle one", async () => {
  const plane = await CloudPlane.start({ fleet: { idle_duration: "off" } });
  refusing(
    plane,
    ({ InstanceType }) => (InstanceType.startsWith("g") || plane.ec2.alive.length > 0) && "VcpuLimitExceeded",
  );
  const first = await plane.submit({ env: { SECONDS: 200 } });
  await plane.when(first, ({ state }) => state === "running");
  const [gpu, large] = [await plane.submit({ resources: { gpu: 1 } }), await plane.submit({ resources: { cpu: 4 } })];
  await plane.pass(0);
  expect([(await plane.job(gpu)).verdict.reason, (await plane.job(large)).waiting.reason]).toEqual([
    "quota_exceeded",
    "quota",
  ]);
  expect((await plane.final(large)).state).toBe("succeeded");
});

it("fails no job for a fault that is another type's or another image's, or that is over in a moment", async () => {
  const plane = await CloudPlane.start({ fleet: { machine_images: { x86_gpu: "ami-deadbeef" } } });
  const gpu = await plane.final(await plane.submit({ resources: { gpu: 1 } }));
  const until = plane.time + 2 * SECOND;
  plane.ec2.before = (action, { InstanceType }) => {
    if (action === "DescribeImages" && plane.time < until) throw new Ec2Error("RequestLimitExceeded");
    if (InstanceType === "m6i.large") throw new Ec2Error("InvalidParameterCombination");
  };
  expect([gpu.state, (await plane.final(await plane.submit())).state]).toEqual(["failed", "succeeded"]);
});

describe("a spot reclaim from before Berth's own outage", () => {
  /** Gives the job, and its instance, which EC2 takes back just before Berth goes down. */
  async function reclaimBeforeOutage(plane, { ageMs = 5 * SECOND, warns, outageMs = 40 * MINUTE, duration = "2m" }) {
    const retry = { on_events: ["no-capacity"], duration };
    const id = await plane.submit({ env: { SECONDS: 600 }, spot_policy: "spot", retry });
    await plane.pass(ageMs);
    const [reclaimed] = plane.ec2.alive;
    if (warns) plane.ec2.warn(reclaimed);
    plane.ec2.end(reclaimed, "Server.SpotInstanceTermination");
    plane.time += outageMs;
    return { id, reclaimed };
  }

  it.each([
    ["the instance was booting", {}],
    ["the outage was short", { outageMs: 4 * MINUTE }],
    ["the instance was ready", { ageMs: 3 * MINUTE }],
    ["its notice comes late", { ageMs: 3 * MINUTE, warns: true }],
    ["EC2 no longer lists the instance", { ageMs: 3 * MINUTE, warns: true, outageMs: 70 * MINUTE }],
  ])("does not count as a shortage when %s", async (_, events) => {
    const plane = await CloudPlane.start();
    const { id, reclaimed } = await reclaimBeforeOutage(plane, events);
    // With no refusal in the way, the cheapest offer is still the one that was taken back.
    await plane.until(() => plane.ec2.instances.length > 1);
    expect(plane.ec2.instances[1]).toMatchObject({ type: reclaimed.type, zone: reclaimed.zone });
    expect((await plane.job(id)).verdict).toBeNull();
  });

  it("takes nothing from the time for which the job waits out a later shortage", async () => {
    const plane = await CloudPlane.start();
    const { id } = await reclaimBeforeOutage(plane, { duration: "30m" });
    let refusals = 1;
    refusing(plane, () => refusals-- > 0 && "InsufficientInstanceCapacity");
    expect((await plane.final(id)).verdict.reason).toBe("completed");
  });
});

it("does not end a job at the first refusal after an outage of Berth's that came during a shortage", async () => {
  const plane = await CloudPlane.start();
  let refusals = Infinity;
  refusing(plane, () => refusals-- > 0 && "InsufficientInstanceCapacity");
  const id = await plane.submit({ retry: { on_events: ["no-capacity"], duration: "30m" } });
  await plane.pass(MINUTE);
  expect((await plane.job(id)).waiting.reason).toBe("no_capacity");
  plane.time += 40 * MINUTE;
  refusals = 1;
  expect([(await plane.final(id)).verdict.reason, refusals < 0]).toEqual(["completed", true]);
});

it.each([
  ["RequestLimitExceeded", "completed"],
  ["UnauthorizedOperation", "unschedulable"],
])(
  "gives a job with a max_price, after %s at the first reading of spot prices, the reason %s",
  async (code, reason) => {
    const prepare = ({ ec2 }) => {
      ec2.before = (action) => {
        if (action === "DescribeSpotPriceHistory") throw new Ec2Error(code);
      };
    };
    const plane = await CloudPlane.start({ prepare });
    const id = await plane.submit({ spot_policy: "spot", max_price: 1 });
    await plane.pass(20 * MINUTE);
    plane.ec2.before = () => {};
    expect((await plane.final(id)).verdict.reason).toBe(reason);
  },
);
