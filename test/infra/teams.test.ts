// Teams on the synthesized stack, and a new stack on the table and the bucket of one that was destroyed.
import { afterAll, beforeAll, expect, it } from "vitest";
import { Stack } from "../support/stack.ts";
import { stackWith } from "../support/synth.ts";

const VISION = {
  name: "vision",
  members: ["arn:aws:sts::*:assumed-role/Dev/ali*"],
  limits: { jobs: 1 },
  private: true,
};

let stack, alice, bob, admin;
beforeAll(async () => {
  stack = await Stack.deploy({ teams: [VISION] });
  [alice, bob, admin] = await Promise.all(["alice", "bob", "admin"].map((name) => stack.user(name)));
  await stack.notify("Create");
  await stack.sweep();
});
afterAll(() => stack.stop());

const submit = async (user, job) =>
  (await stack.request("POST", "/v1/jobs", { image: "any", resources: { cpu: 2 }, ...job }, { user })).body;

it("launches for only as many of a declared team's jobs as its limit allows, and hides them from others", async () => {
  for (let count = 0; count < 2; count++) await submit("alice");
  await expect
    .poll(async () => (await alice.json("ps")).map(({ team, waiting }) => `${team} ${waiting.reason}`))
    .toEqual(["vision limit", "vision launching"]);
  await expect.poll(() => stack.aws.ec2.instances.length).toBe(1);
  expect([await bob.json("ps"), await bob.json("team", "ls"), (await admin.json("ps", "--admin")).length]).toEqual([
    [],
    [],
    2,
  ]);
  expect([stack.aws.ec2.instances.length, stack.errors]).toEqual([1, []]);
});

it("lets only a deploy change a declared team, and only an admin read the audit log", async () => {
  expect((await admin.cli("team", "rm", "vision")).stderr).toContain("is defined in the stack");
  expect(await admin.json("audit")).toMatchObject([{ action: "team.remove", refused: expect.any(String) }, {}, {}]);
  expect(await bob.cli("audit")).toMatchObject({ code: 2, stderr: expect.stringContaining("AdminPolicyArn") });
});

it("sends an event for each mark of a budget, once", async () => {
  await stack.client().applyTeam({ name: "poor", budget: { monthly: 0 } });
  for (let sweeps = 0; sweeps < 2; sweeps++) await stack.sweep();
  expect(stack.aws.events.filter(({ DetailType }) => DetailType === "Berth Budget Reached")).toMatchObject(
    [80, 100].map((percent) => ({ Source: "berth", Detail: { team: "poor", percent, monthly: 0 } })),
  );
});

it("keeps no spending against the budget of an apply that it refuses", async () => {
  await expect(stack.client().applyTeam({ name: "vision", budget: { monthly: 0 } })).rejects.toThrow("in the stack");
  expect(JSON.stringify(await stack.dumpTable())).not.toContain("spending#vision");
  expect(JSON.stringify(await stack.dumpTable())).toContain("spending#poor");
});

it("goes on with the jobs, teams and usage of a destroyed stack, and launches again", async () => {
  const { BERTH_TABLE, BERTH_BUCKET } = stack.template
    .all("AWS::Lambda::Function")
    .find(({ Environment }) => Environment).Environment.Variables;
  expect(await stack.notify("Delete")).toMatchObject({ Status: "SUCCESS" });
  await stack.redeploy({ retained: { tableName: BERTH_TABLE, bucketName: BERTH_BUCKET } });
  expect(stack.template.all("AWS::DynamoDB::Table").length + stack.template.all("AWS::S3::Bucket").length).toBe(0);
  expect(await stack.notify("Create")).toMatchObject({ Status: "SUCCESS" });

  await submit("alice");
  await stack.sweepUntil(() => stack.aws.ec2.alive.length > 0);
  const keyPaths = [...stack.aws.parameters.keys()].filter((path) => path.includes("/ssh-keys/"));
  expect([keyPaths.length, (await alice.json("ps", "--state", "stopped")).length]).toEqual([1, 2]);
  expect((await stack.client().teams()).map(({ name }) => name)).toEqual(["poor"]);
  expect((await stack.client().usage())[0].bootCost).toBeGreaterThan(0);
});

it.each([
  [{ teams: [{ name: "a", weight: 0 }] }, "The team a: weight: must be at least 0.01."],
  [{ teams: [{ name: "a" }, { name: "a" }] }, "Two teams have the same name."],
  [{ retained: { tableName: "old", bucketName: "old" }, removalPolicy: "destroy" }, "does not own the table"],
])("refuses the props %j at synth", (props, message) => {
  expect(() => stackWith(() => props)).toThrow(message);
});
