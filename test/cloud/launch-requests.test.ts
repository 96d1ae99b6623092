// What a launch asks of EC2, in accounts that are not set up like the default stack's.
import { describe, expect, it } from "vitest";
import { runInstancesInput } from "../../adapters/aws/run-instances.ts";
import { dryRun } from "../../control/stack/dry-run.ts";
import { HOUR, MINUTE } from "../../core/units.ts";
import { CloudPlane } from "../support/cloud-plane.ts";
import { Ec2Error } from "../support/fake-ec2.ts";
import { defaultRoute } from "../support/fake-vpc.ts";

const numbered = (prefix, count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`${prefix}${n + 10}`, "x"]));

/** Runs one job, and gives it with the instances that were launched. */
async function run(plane, job) {
  return { ...(await plane.final(await plane.submit(job))), instances: plane.ec2.instances };
}

/** Changes the type that a job gets if it asks for nothing. */
const changeUsualType = (changes) => (plane) =>
  Object.assign(
    plane.ec2.types.find(({ name }) => name === "m6i.large"),
    changes,
  );

describe("a public address", () => {
  it.each([
    ["a public subnet that gives none", { givesAddress: false }, true],
    [
      "such a subnet with a table of its own",
      { givesAddress: false, routes: [defaultRoute({ gatewayId: "igw-2" })] },
      true,
    ],
    [
      "a subnet behind a NAT gateway",
      { givesAddress: false, routes: [defaultRoute({ natGatewayId: "nat-1" })] },
      false,
    ],
  ])("is asked for only where it is the way out: %s", async (_, subnet, hasPublicAddress) => {
    const plane = await CloudPlane.start();
    for (const id of ["subnet-a", "subnet-b"]) plane.ec2.vpc.subnets.set(id, subnet);
    expect(await run(plane)).toMatchObject({ state: "succeeded", instances: [{ hasPublicAddress }] });
  });

  it("is not added to a request that an earlier release stored, whose repeat EC2 would refuse", () => {
    const stored = { subnetId: "subnet-a", securityGroupId: "sg-1", disk: {}, userData: "", tags: { "a-b_c": "d e" } };
    const { SubnetId, SecurityGroupIds, NetworkInterfaces, MetadataOptions } = runInstancesInput(stored);
    expect({ SubnetId, SecurityGroupIds, NetworkInterfaces, MetadataOptions }).toEqual({
      SubnetId: "subnet-a",
      SecurityGroupIds: ["sg-1"],
      MetadataOptions: { HttpTokens: "required", HttpPutResponseHopLimit: 1, HttpEndpoint: "enabled" },
    });
  });
});

describe("tags", () => {
  it("may be any that EC2 takes", async () => {
    const tags = { "acme:cost-center": "R&D <3, #7", "a b/c.d": "", Équipe: "😀".repeat(256), ["k".repeat(127)]: "v" };
    const plane = await CloudPlane.start({ fleet: { tags: { "acme:owner": "ml" } } });
    expect(await run(plane, { tags })).toMatchObject({
      state: "succeeded",
      instances: [{ tags: { ...tags, "acme:owner": "ml" } }],
    });
  });

  it.each([
    [{ "aws:team": "a" }, "must not start with aws:"],
    [{ "Berth-host": "a" }, "or berth-"],
    [{ ["k".repeat(128)]: "a" }, "key has up to 127"],
    [{ " ": "a" }, "must not be empty"],
    [{ a: "v".repeat(257) }, "value has up to 256"],
    [{ a: "\u0007" }, "control character"],
  ])("are refused at once where EC2 would refuse them: %#", async (tags, message) => {
    await expect((await CloudPlane.start()).submit({ tags })).rejects.toThrow(message);
  });

  it("include the stack's, on all that is made, so that a policy which demands one lets the launch through", async () => {
    const plane = await CloudPlane.start();
    Object.assign(plane.ec2.vpc.groupTags, { "acme:cost-center": "42", team: "all", Name: "x", "berth-host": "x" });
    plane.ec2.before = (action, { TagSpecification }) => {
      const isTagged = ({ Tag }) => Tag.some(({ Key }) => Key === "acme:cost-center");
      if (action === "RunInstances" && !TagSpecification.every(isTagged)) throw new Ec2Error("UnauthorizedOperation");
    };
    const { state, instances, attempts } = await run(plane, { tags: { team: "ml" }, spot_policy: "spot" });
    expect([state, (await dryRun(plane.services)).status]).toEqual(["succeeded", "ok"]);
    expect(instances[0].tags).toEqual({
      "acme:cost-center": "42",
      team: "ml",
      Name: `berth-${attempts[0].host}`,
      "berth-deployment": "ours",
      "berth-fleet": "default",
      "berth-host": attempts[0].host,
    });
  });

  it("follow a change of the stack's within minutes", async () => {
    const plane = await CloudPlane.start({ fleet: { idle_duration: 0 } });
    await run(plane);
    plane.ec2.vpc.groupTags.stage = "new";
    await plane.pass(5 * MINUTE);
    expect((await run(plane)).instances.map(({ tags }) => tags.stage)).toEqual([undefined, "new"]);
  });

  it("come to no more than EC2's 50, of which the job and the fleet keep all of theirs", async () => {
    const plane = await CloudPlane.start({ fleet: { tags: numbered("fleet", 20) } });
    Object.assign(plane.ec2.vpc.groupTags, numbered("stack", 30));
    const { state, instances } = await run(plane, { tags: numbered("job", 20) });
    expect([state, Object.keys(instances[0].tags).length]).toEqual(["succeeded", 50]);
    expect(instances[0].tags).toMatchObject({
      ...numbered("fleet", 20),
      ...numbered("job", 20),
      ...numbered("stack", 6),
    });
  });

  it("do not stop a launch where a boundary forbids reading them, and doctor says so", async () => {
    const plane = await CloudPlane.start();
    plane.ec2.before = (action) => {
      if (/SecurityGroups|RouteTables/.test(action)) throw new Ec2Error("UnauthorizedOperation");
    };
    expect([(await run(plane)).state, await dryRun(plane.services)]).toMatchObject([
      "succeeded",
      { status: "warning", message: expect.stringContaining("may lack the stack's tags") },
    ]);
  });
});

it("says which grant is missing when spot may not use the disk's key, and runs once it is given", async () => {
  const plane = await CloudPlane.start({ kmsKeyId: "key" });
  expect((await run(plane, { spot_policy: "spot" })).verdict).toMatchObject({
    reason: "provision_failed",
    hint: expect.stringMatching(/aws kms create-grant .*AWSServiceRoleForEC2Spot/),
  });
  plane.ec2.keysGrantedToSpot.add("key");
  await plane.pass(MINUTE);
  expect((await run(plane, { spot_policy: "spot" })).state).toBe("succeeded");
});

it.each([0.0005, 1e21])("names a spot price that EC2 takes, for a max_price of %d", async (max_price) => {
  const plane = await CloudPlane.start({ prepare: changeUsualType({ price: 0.001 }) });
  expect((await run(plane, { spot_policy: "spot", max_price })).state).toBe("succeeded");
});

it("passes over a type that cannot have an encrypted disk", async () => {
  const plane = await CloudPlane.start({ prepare: changeUsualType({ cannotEncrypt: true }) });
  expect(await run(plane)).toMatchObject({ state: "succeeded", instances: [{ type: { name: "r6i.large" } }] });
  expect(JSON.stringify(await plane.request("POST", "/v1/offers", { image: "any" }))).not.toContain("m6i.large");
});

it("quotes the console of an instance that is too old to give its latest output", async () => {
  const plane = await CloudPlane.start();
  for (const type of plane.ec2.types) type.isXen = true;
  plane.hosts.bootMs = HOUR;
  const id = await plane.submit();
  await plane.pass(12 * MINUTE);
  expect((await plane.job(id)).waiting.message).toContain("failed to run user data");
});
