import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import validate from "asl-validator";
import { App, Stack, Validations } from "aws-cdk-lib";
import { Template as Assertions } from "aws-cdk-lib/assertions";
import { CfnSecurityGroup } from "aws-cdk-lib/aws-ec2";
import { Alias } from "aws-cdk-lib/aws-kms";
import { Topic } from "aws-cdk-lib/aws-sns";
import { AwsSolutionsChecks } from "cdk-nag";
import { beforeAll, expect, it, vi } from "vitest";
import { Berth } from "../../dist/index.js";
import { tableDefinition } from "../../local/database.ts";
import { localDefinition } from "../../local/plane.ts";
import { isAllowed, policiesOf } from "../support/iam.ts";
import { describeWithMoto, PYTHON } from "../support/moto.ts";
import { scratchFolder } from "../support/scratch.ts";
import { everyProp, stackWith } from "../support/synth.ts";
import { arn, Template } from "../support/template.ts";

/** What cdk-nag finds, and why each stands. */
const ACKNOWLEDGED = {
  "AwsSolutions-IAM5":
    "Wildcards are key prefixes, tagged instances, or actions that take no resource. The simulator checks the calls.",
  "AwsSolutions-APIG4": "The doorbell and the credentials route take a host's or an attempt's own token.",
  "AwsSolutions-L1": "Node 24 is pinned, since it is what the bundles are tested for.",
  "AwsSolutions-S1": "Every object is reached by a URL that the API signed, and the API's calls are logged.",
  "AwsSolutions-VPC7": "Flow logs cost by the gigabyte of jobs' traffic. Whoever wants them passes a VPC of their own.",
  "AwsSolutions-SF1": "Executions carry ids only, and their history is kept by Step Functions itself.",
  "AwsSolutions-SF2": "Traces would cost more than the rest of a job's control plane.",
};

let plain, full, app;

function synth(build) {
  const made = new App({ outdir: scratchFolder("cdk") });
  const names = build(made).map(({ stackName }) => stackName);
  return { app: made, templates: made.synth() && names.map((name) => new Template(made.outdir, name)) };
}

beforeAll(() => {
  vi.stubEnv("CDK_VALIDATION", "true");
  // The validator also prints what it finds in the flawed stack.
  const printing = vi.spyOn(console, "error").mockImplementation(() => {});
  ({
    app,
    templates: [plain, full],
  } = synth((root) => {
    const [first, second] = [new Stack(root, "Berth"), new Stack(root, "Second")];
    new Berth(first, "Berth");
    new Berth(second, "Berth", everyProp(second));
    new CfnSecurityGroup(new Stack(root, "Flawed"), "Group", { groupDescription: "A group", vpcId: "no id" });
    return [first, second];
  }));
  printing.mockRestore();
  vi.unstubAllEnvs();
}, 300_000);

it("passes the CDK's own validator, which does find the flaw in another stack", () => {
  const { pluginReports } = JSON.parse(readFileSync(join(app.outdir, "validation-report.json"), "utf8"));
  const flawed = pluginReports.flatMap(({ violations }) => violations).flatMap((one) => one.violatingConstructs);
  expect([...new Set(flawed.map(({ constructPath }) => constructPath))]).toEqual(["Flawed/Group"]);
});

const rightsOf = (template, name) =>
  policiesOf(
    template,
    template.all("AWS::Lambda::Function").find(({ id }) => id.startsWith(`BerthFunctions${name}`)).id,
  );

it("pins the logical ids of what holds data, and keeps it unless it is a first deploy that is rolled back", () => {
  const holders = ["AWS::DynamoDB::Table", "AWS::S3::Bucket"].flatMap((type) => plain.all(type));
  expect(holders.map(({ id, DeletionPolicy }) => [id, DeletionPolicy])).toEqual([
    ["BerthStorageTable074BFBAD", "RetainExceptOnCreate"],
    ["BerthStorageBucket9EF64EC2", "RetainExceptOnCreate"],
  ]);
  // It is also the tag that the instances are known by.
  expect(plain.all("AWS::StepFunctions::StateMachine")).toMatchObject([
    { id: "BerthStateMachineA6512A27", StateMachineName: "Berth-823514AD" },
  ]);
  expect(plain.all("Custom::BerthCleanup")).toMatchObject([{ id: "BerthCleanup716EBB1F", EmptiesBucket: "false" }]);
});

it("pins the table's indexes, which CloudFormation cannot change under their names", () => {
  const [{ GlobalSecondaryIndexes: indexes }] = plain.all("AWS::DynamoDB::Table");
  const shapes = indexes.map(({ IndexName, KeySchema, Projection }) =>
    [IndexName, ...KeySchema.map(({ AttributeName }) => AttributeName), ...(Projection.NonKeyAttributes ?? [])].join(
      " ",
    ),
  );
  expect(shapes).toEqual([
    "byKind kind sortId hostRevision",
    "byName jobName sortId",
    "byLane lane rank queuedRevision",
  ]);
});

it("warms the table only when asked", () => {
  const warmth = [plain, full].map((template) => template.all("AWS::DynamoDB::Table")[0].WarmThroughput);
  expect(warmth).toEqual([undefined, { WriteUnitsPerSecond: 8000 }]);
});

it("says in one line what is wrong with the props of the repository's own app", () => {
  const env = { ...process.env, CDK_CONTEXT_JSON: JSON.stringify({ berth: { warmWriteUnits: 10 } }) };
  const { status, stderr } = spawnSync(process.execPath, ["dist/app.js"], { env, encoding: "utf8" });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/^berth: .*warmWriteUnits must be .*\n$/)]);
});

it("has the state machine and the table of local mode", () => {
  const [{ DefinitionString }] = plain.all("AWS::StepFunctions::StateMachine");
  expect(validate(JSON.parse(DefinitionString)).errors).toEqual([]);
  expect(JSON.parse(DefinitionString.replace(/arn:aws:lambda:[^"]+/g, "steps"))).toEqual(localDefinition);
  const { KeySchema, GlobalSecondaryIndexes } = tableDefinition();
  expect(plain.all("AWS::DynamoDB::Table")).toMatchObject([
    { KeySchema, GlobalSecondaryIndexes, PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
  ]);
});

it("has by default no NAT gateway, no open port, no reserved concurrency, and two routes without IAM", () => {
  const rules = [
    ...plain.all("AWS::EC2::SecurityGroupIngress"),
    ...plain.all("AWS::EC2::SecurityGroup").flatMap((group) => group.SecurityGroupIngress ?? []),
  ];
  expect(rules).toMatchObject([
    { FromPort: 22, ToPort: 22, SourceSecurityGroupId: expect.stringContaining("Link") },
    { IpProtocol: "-1", SourceSecurityGroupId: rules[1].GroupId },
  ]);
  expect([
    ...plain.all("AWS::EC2::NatGateway"),
    ...plain.all("AWS::Lambda::Function").filter((one) => "ReservedConcurrentExecutions" in one),
  ]).toEqual([]);
  const open = plain.all("AWS::ApiGatewayV2::Route").filter(({ AuthorizationType }) => AuthorizationType !== "AWS_IAM");
  expect(open.map(({ RouteKey }) => RouteKey)).toEqual(["POST /v1/doorbell/{host}", "GET /v1/credentials/{attempt}"]);
});

it("keeps each message hidden for longer than its consumer can run, and has somewhere for dead ones", () => {
  const functions = plain.all("AWS::Lambda::Function");
  for (const { EventSourceArn, FunctionName } of plain.all("AWS::Lambda::EventSourceMapping")) {
    const queue = plain.all("AWS::SQS::Queue").find(({ QueueName, id }) => EventSourceArn.endsWith(QueueName ?? id));
    expect(queue.VisibilityTimeout).toBeGreaterThan(functions.find(({ id }) => id === FunctionName).Timeout);
    expect(queue.RedrivePolicy.maxReceiveCount).toBeGreaterThanOrEqual(5);
  }
});

it("sweeps only while the clean-up exists, cleans up before the rest is deleted, and has no circle", () => {
  const [{ id, DependsOn }] = plain.all("Custom::BerthCleanup");
  const later = Object.keys(plain.Resources).filter((other) => other !== id && !DependsOn.includes(other));
  expect(later.filter((other) => !/^Berth(Sweep|Alarms)/.test(other))).toEqual([]);
  expect(plain.all("AWS::Events::Rule").find((rule) => rule.ScheduleExpression).DependsOn).toEqual([id]);
  for (const { Resources } of [plain, full])
    expect(() => Assertions.fromJSON({ Resources }, { skipCyclicalDependenciesCheck: false })).not.toThrow();
});

it("shares no name with a second stack, and may end only its own instances", async () => {
  const [ours, theirs] = [plain, full].map(
    (template) => template.all("AWS::StepFunctions::StateMachine")[0].StateMachineName,
  );
  const mayEnd = (name, tag) =>
    isAllowed(rightsOf(plain, name), {
      action: "ec2:TerminateInstances",
      resource: arn("ec2", "instance/i-1"),
      context: tag && { "aws:ResourceTag/berth-deployment": tag },
    });
  expect(
    await Promise.all([mayEnd("Health", ours), mayEnd("Health", theirs), mayEnd("Health"), mayEnd("Api", ours)]),
  ).toEqual([true, false, false, false]);
  const queueNames = [plain, full].flatMap((template) =>
    template.all("AWS::SQS::Queue").flatMap(({ QueueName }) => QueueName ?? []),
  );
  expect(new Set(queueNames).size).toBe(queueNames.length);
  const logGroups = [plain, full].flatMap((one) => JSON.stringify(one.Resources).match(/"LogGroupName":"[^"]+"/g));
  expect(new Set(logGroups).size).toBe(2);
  expect(JSON.stringify(plain.Resources)).not.toMatch(/"(Table|Bucket|Role|Alarm|ManagedPolicy|Group)Name":"/);
});

it.each(["Steps", "Events", "Notices"])("lets %s delete no item", async (name) => {
  const mayDelete = (key) =>
    isAllowed(rightsOf(plain, name), {
      action: "dynamodb:DeleteItem",
      resource: rightsOf(plain, name)
        .flatMap(({ Statement }) => Statement)
        .find(({ Action }) => [Action].flat().includes("dynamodb:PutItem")).Resource,
      context: { "dynamodb:LeadingKeys": [key] },
    });
  const keys = ["spec#a", "attempt#a#1", "job#a", "host#a"];
  expect(await Promise.all(keys.map(mayDelete))).toEqual([false, false, false, false]);
});

it("gives each function a role of its own, and link nothing but its log", () => {
  const roles = plain.all("AWS::Lambda::Function").map(({ Role }) => Role);
  const actions = rightsOf(plain, "Link").flatMap(({ Statement }) => Statement.flatMap(({ Action }) => Action));
  expect([new Set(roles).size, actions]).toEqual([roles.length, ["logs:CreateLogStream", "logs:PutLogEvents"]]);
});

it("heeds each of its props", async () => {
  const own = full.all("AWS::IAM::Role").filter(({ id }) => id.startsWith("Berth"));
  expect(own.filter(({ PermissionsBoundary }) => !PermissionsBoundary.endsWith("policy/limits"))).toEqual([]);
  expect(full.all("AWS::CloudWatch::Alarm").map(({ AlarmActions }) => AlarmActions.length)).toEqual([
    1, 1, 1, 1, 1, 1, 1,
  ]);
  const { Environment, VpcConfig } = {
    ...full.all("AWS::Lambda::Function").find((one) => one.VpcConfig),
    ...full.all("AWS::Lambda::Function").find((one) => one.Environment),
  };
  expect(JSON.parse(Environment.Variables.BERTH_CLOUD)).toMatchObject({
    subnetIds: VpcConfig.SubnetIds,
    kmsKeyId: expect.stringMatching(/^Key/),
  });
  expect(VpcConfig.SubnetIds).toEqual(Array(2).fill(expect.stringMatching(/^OwnPrivate/)));
  expect(full.all("AWS::EC2::SecurityGroup").flatMap((group) => group.SecurityGroupIngress ?? [])).toMatchObject([
    { CidrIp: "203.0.113.0/24" },
  ]);
  expect(full.all("AWS::DynamoDB::Table")[0].SSESpecification.KMSMasterKeyId).toMatch(/^Key/);
  expect(JSON.stringify(full.all("AWS::IAM::Role").find(({ id }) => id.startsWith("Data")))).toContain(
    "CredentialsRole",
  );
  const statements = rightsOf(full, "Steps").flatMap(({ Statement }) => Statement);
  expect(statements.find(({ Action }) => Action.includes("ecr:BatchGetImage")).Resource).toBe(
    arn("ecr", "repository/ml/*"),
  );
});

it.each([
  [{ fleets: [{ name: "a", nodes: "1..0" }] }, /The fleet a: nodes/],
  [{ machineImages: { x86: "ubuntu" } }, /machineImages: x86: must be an AMI/],
  [{ maxInstances: 2, fleets: [{ name: "a", nodes: 3 }] }, /more nodes than maxInstances/],
  [{ maxInstances: 1.5 }, /whole number/],
  [{ removalPolicy: "snapshot" }, /retain or destroy/],
  // These come to 2,400 bytes, but Lambda counts each of their 640 quotes twice.
  [{ fleets: Array.from({ length: 80 }, (_, n) => ({ name: `f${n}`, nodes: "0..1" })) }, /Apply fleets with the CLI/],
])("refuses bad props %# at synth", (props, message) => {
  expect(() => new Berth(new Stack(app, `Bad${app.node.children.length}`), "Berth", props)).toThrow(message);
});

it.each([
  ["an alias for a key", (stack) => ({ kmsKey: Alias.fromAliasName(stack, "Key", "alias/ours") }), /not an alias/],
  ["a FIFO topic", (stack) => ({ alarmTopic: new Topic(stack, "Topic", { fifo: true }) }), /a standard topic/],
])("refuses %s, which would deploy and then not work", (_, propsIn, message) => {
  expect(() => stackWith(propsIn)).toThrow(message);
});

it("passes cdk-nag, with no acknowledgement to spare", () => {
  const root = new App({ outdir: scratchFolder("cdk") });
  const stack = new Stack(root, "Berth");
  new Berth(stack, "Berth");
  const found = () =>
    [
      ...new Set(
        new AwsSolutionsChecks(root).validateScope(root).violations.map(({ ruleName }) => ruleName.replace(/\[.*/, "")),
      ),
    ].sort();
  expect(found()).toEqual(Object.keys(ACKNOWLEDGED).sort());
  for (const [id, reason] of Object.entries(ACKNOWLEDGED)) Validations.of(stack).acknowledge({ id, reason });
  expect(found()).toEqual([]);
});

describeWithMoto("its templates", () => {
  it("pass cfn-lint", () => {
    const lint =
      "import sys, cfnlint.api\nfor f in sys.argv[1:]:\n  for m in cfnlint.api.lint(open(f).read(), regions=['us-east-1', 'eu-west-1']): print(m.rule.id, m.message)";
    const findings = execFileSync(PYTHON, ["-c", lint, plain.file, full.file], {
      encoding: "utf8",
      env: { ...process.env, AWS_PROFILE: undefined },
    });
    // W3005 is a DependsOn that a reference implies already, which the CDK writes for every function.
    expect(findings.split("\n").filter((line) => line && !line.startsWith("W3005"))).toEqual([]);
  });
});
