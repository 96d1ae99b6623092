// Who may do what, through the built CLI, real signatures, and the stack's own two policies.
import Ajv from "ajv/dist/2020.js";
import { ulid } from "ulid";
import { afterAll, beforeAll, expect, it } from "vitest";
import { JobTable } from "../../adapters/store/jobs.ts";
import { createApi } from "../../control/api/api.ts";
import { credentialsApi } from "../../control/jobs/role-credentials.ts";
import { openApi } from "../../core/api/openapi.ts";
import { routes } from "../../core/api/routes.ts";
import { placed } from "../../core/job/lifecycle.ts";
import { ownerOf } from "../../core/team/owner.ts";
import { DAY } from "../../core/units.ts";
import { Ec2Error } from "../support/fake-ec2.ts";
import { sessionOf } from "../support/fake-gateway.ts";
import { policiesOf, refusedAmong } from "../support/iam.ts";
import { queuedJob } from "../support/records.ts";
import { Stack } from "../support/stack.ts";

let stack, alice, bob, admin;
beforeAll(async () => {
  stack = await Stack.deploy({ maxInstances: 0 });
  [alice, bob, admin] = await Promise.all(["alice", "bob", "admin"].map((name) => stack.user(name)));
  await stack.sweep();
});
afterAll(() => stack.stop());

const submit = async (user, job) =>
  (await stack.request("POST", "/v1/jobs", { commands: "true", ...job }, { user })).body;

it("lets only a job's owner or an admin stop it, enter it or read its variables", async () => {
  const { id, owner } = await alice.json("run", "-d", "-n", "é & co?", "-e", "A=private", "--", "true");
  const envFor = async (user, ...flags) => (await user.json("status", "é & co?", ...flags)).spec.env.A;
  expect(owner).toBe(sessionOf("alice"));
  expect(await Promise.all([envFor(alice), envFor(bob), envFor(admin, "--admin")])).toEqual([
    "private",
    "(hidden)",
    "private",
  ]);
  expect(JSON.stringify(await bob.json("ps"))).not.toContain("private");

  expect(await bob.cli("stop", id)).toMatchObject({ code: 2, stderr: expect.stringContaining("belongs to") });
  expect(await bob.cli("stop", id, "--admin")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("AdminPolicyArn"),
  });
  expect((await stack.request("POST", `/v1/jobs/${id}/access`, { publicKey: "a b" }, { user: "bob" })).status).toBe(
    403,
  );
  expect((await admin.json("stop", id, "--admin")).state).toBe("stopped");
});

it("says whose each job is, in a list of several people's", async () => {
  await submit("alice", { name: "hers" });
  await submit("bob", { name: "his" });
  const { stdout } = await bob.cli("ps", "-a");
  expect(stdout).toMatch(/NAME +OWNER +STATE.*\n.* his +[\w-]+\/bob .*\n.* hers +[\w-]+\/alice /);
});

it("takes a name for the caller's own job, and knows a caller whose tools make up session names", async () => {
  const [own] = [await submit("alice", { name: "train" }), await submit("bob", { name: "train" })];
  expect((await stack.request("GET", "/v1/jobs/train", undefined, { user: "alice" })).body.id).toBe(own.id);
  const owners = ["botocore-session-1700", "aws-sdk-js-1701", "me1@example.com"].map((name) =>
    ownerOf(sessionOf(name)).split(":").at(-1),
  );
  expect(owners).toEqual(["assumed-role/Dev", "assumed-role/Dev", "assumed-role/Dev/me1@example.com"]);
  expect(ownerOf(sessionOf("100234"))).not.toBe(ownerOf(sessionOf("100777")));
});

it.each([
  ["PUT", "/v1/secrets/a"],
  ["DELETE", "/v1/secrets/a"],
  ["PUT", "/v1/fleets/a"],
  ["DELETE", "/v1/fleets/a"],
  ["POST", "/v1/fleets/a/drain"],
  ["POST", "/admin/v1/fleets/a/drain"],
  ["POST", "/v1/jobs/../fleets/a/drain"],
  ["POST", "/v1/x/admin/v1/../../fleets/a/drain"],
  ["POST", "/admin/POST/v1/../../v1/fleets/a/drain"],
])("refuses a user %s %s", async (method, path) => {
  expect((await stack.request(method, path, { value: "x", nodes: 0 }, { user: "alice" })).status).toBe(403);
});

it("lets an admin manage fleets and secrets, and a stranger do nothing", async () => {
  const applied = await admin.cli(
    "apply",
    "-f",
    admin.file("type: fleet\nname: gpu\nnodes: 0..2\nresources: { gpu: 24GB.. }\n"),
  );
  expect([applied.code, applied.stdout]).toEqual([0, expect.stringMatching(/gpu +EC2, 0 of 0..2/)]);
  expect((await alice.cli("offers", "--gpu", "1", "--fleet", "gpu")).stdout).toMatch(
    /g6.xlarge, on-demand.* 1 L4 +\$0.8050/,
  );
  expect([(await admin.cli("fleet", "rm", "gpu")).stdout, (await alice.json("fleet", "ls")).length]).toEqual([
    "Removed gpu.\n",
    1,
  ]);
  await stack.client().setSecret("a", "x");
  expect([await alice.json("secret", "ls"), (await admin.cli("secret", "rm", "a")).code]).toMatchObject([
    [{ name: "a" }],
    0,
  ]);
  expect(await (await stack.user("stranger")).cli("ps")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("UserPolicyArn"),
  });
  expect((await submit("alice", { role: "nope" })).detail).toContain("has no jobRoles");
  expect((await stack.request("POST", "/v1/offers", { commands: "true", role: "nope" })).status).toBe(400);
});

it("has doctor check credentials, a dry run, the quotas and spot's role", async () => {
  const statuses = async (user) =>
    Object.fromEntries((await user.json("doctor")).map(({ name, status }) => [name, status]));
  expect(await statuses(alice)).toEqual({
    Credentials: "ok",
    Launching: "ok",
    Subnets: "ok",
    "Lambda concurrency": "ok",
    "vCPU quota": "ok",
    "GPU quota, G types": "warning",
    "GPU quota, P types": "warning",
    "Spot's service role": "warning",
    Catalogue: "ok",
  });
  stack.aws.ec2.before = (action) => action === "RunInstances" && Promise.reject(new Ec2Error("UnauthorizedOperation"));
  expect([await alice.cli("doctor"), stack.aws.ec2.instances]).toMatchObject([
    { code: 125, stdout: expect.stringMatching(/failed +Launching.*Unauthorized/) },
    [],
  ]);
  const unsigned = await alice.spawn(["doctor"], { AWS_ACCESS_KEY_ID: "" }).done;
  expect([unsigned.code, unsigned.stdout, unsigned.stderr]).toEqual([
    125,
    expect.stringContaining("no AWS credentials"),
    "",
  ]);
});

it("keeps its choice when a stack cannot be found, and goes back to local mode", async () => {
  expect([(await bob.cli("use", "Other")).stderr, (await bob.json("use")).stack]).toEqual([
    expect.stringContaining("does not exist"),
    "Berth",
  ]);
  expect([await bob.json("use", "local"), (await bob.json("doctor")).map(({ name }) => name)]).toEqual([
    { stack: "local" },
    ["Local mode", "Docker", "Cgroups", "This machine"],
  ]);
  await bob.stop();
});

it("deletes a job's record, logs and outputs together, when it has been over for long enough", async () => {
  const [jobs, { objects }] = [new JobTable(stack.table), stack.aws.s3];
  const placement = {
    host: "a",
    fleet: "a",
    runtime: "docker",
    reserved: { cpus: 1, memoryBytes: 1, diskBytes: 0, gpus: [] },
  };
  const { verdict } = await stack.client().job("é & co?");
  // More long jobs than a sweep deletes are ahead of it.
  for (let count = 0; count < 201; count++) {
    const id = ulid(Date.now() - 200 * DAY);
    await jobs.create(id, { ...queuedJob(), id, state: "failed", verdict, finishedAt: new Date().toISOString() });
  }
  const ids = [];
  for (const daysOver of [91, 89]) {
    const id = ulid(Date.now() - 100 * DAY);
    await jobs.create(id, {
      ...placed({ ...queuedJob(), id }, placement, 0),
      verdict,
      finishedAt: new Date(Date.now() - daysOver * DAY).toISOString(),
    });
    for (const folder of ["logs", "outputs"]) objects.set(`${folder}/v1/${id}-1/0`, Buffer.alloc(1));
    ids.push(id);
  }
  await stack.sweep();
  expect((await jobs.getAll(ids)).map(({ id }) => id)).toEqual([ids[1]]);
  expect([...objects.keys()].filter((key) => !key.startsWith("catalogue"))).toEqual([
    `logs/v1/${ids[1]}-1/0`,
    `outputs/v1/${ids[1]}-1/0`,
  ]);
});

it("publishes the metrics that its alarms watch, and logs with the job's id", async () => {
  const { id } = await stack.final((await submit("alice", { fleets: "nowhere" })).id);
  const lines = stack.lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
  const isPublished = ({ Namespace, MetricName, Dimensions }) =>
    lines.some(
      ({
        _aws: {
          CloudWatchMetrics: [metric],
        } = { CloudWatchMetrics: [] },
        service,
      }) => {
        const names = Dimensions.map(({ Name }) => Name).sort();
        return (
          metric?.Namespace === Namespace &&
          metric.Metrics[0].Name === MetricName &&
          `${metric.Dimensions[0].toSorted()}` === `${names}` &&
          service === Dimensions.at(-1).Value
        );
      },
    );
  expect(
    stack.template
      .all("AWS::CloudWatch::Alarm")
      .filter(isPublished)
      .map(({ MetricName }) => MetricName),
  ).toEqual(["Sweeps", "Verdicts"]);
  expect(lines.filter(({ jobId }) => jobId === id).map(({ message }) => message)).toEqual([
    "job submitted",
    "job refused",
  ]);
});

it("has an OpenAPI document with every route that is served, whose schemas take the real answers", async () => {
  const served = [createApi({}, () => {}), credentialsApi({})]
    .flatMap((app) => app.routes)
    .filter(({ method }) => method !== "ALL");
  expect(served.map(({ method, path }) => `${method} ${path.replace(/:(\w+)(\{.*\})?/g, "{$1}")}`).sort()).toEqual(
    Object.keys(routes).sort(),
  );
  const { paths } = (await stack.request("GET", "/v1/openapi.json")).body;
  expect(paths).toEqual(JSON.parse(JSON.stringify(openApi())).paths);
  for (const path of ["/v1/jobs", "/v1/jobs/{job}", "/v1/jobs/{job}/logs", "/v1/fleets", "/v1/secrets", "/v1/doctor"]) {
    const isValid = new Ajv({ strict: false }).compile(
      paths[path].get.responses["2XX"].content["application/json"].schema,
    );
    expect([path, isValid((await stack.request("GET", path.replace("{job}", "train"))).body), isValid.errors]).toEqual([
      path,
      true,
      null,
    ]);
  }
});

it("would find a call refused if any grant that it used were taken away", async () => {
  const calls = [...stack.aws.calls.values()].filter(({ caller }) => stack.template.Resources[caller]);
  const used = new Map(calls.flatMap((call) => call.needs.map(({ action }) => [`${call.caller} ${action}`, call])));
  expect(used.size).toBeGreaterThan(30);
  for (const [key, call] of used) {
    const action = key.split(" ")[1];
    const without = (id) =>
      JSON.parse(JSON.stringify(policiesOf(stack.template, id)).replaceAll(`"${action}"`, '"sts:GetCallerIdentity"'));
    expect(await refusedAmong([call], stack.template, without), key).not.toEqual([]);
  }
});
