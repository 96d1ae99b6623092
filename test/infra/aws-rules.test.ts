// The template, held to the rules that AWS applies only during a deploy. moto and cfn-lint miss most of them.
import { readdirSync, readFileSync } from "node:fs";
import { Subnet, Vpc } from "aws-cdk-lib/aws-ec2";
import { Repository } from "aws-cdk-lib/aws-ecr";
import { beforeAll, expect, it } from "vitest";
import { everyProp, stackWith, synthesize } from "../support/synth.ts";
import { Template } from "../support/template.ts";
import { unreadProperties } from "../support/template-properties.ts";
import { brokenRulesOf, TEMPLATE_RULES } from "../support/template-rules.ts";

const numbers = (count) => Array.from({ length: count }, (_, index) => index);

const largestProps = (stack) => ({
  ...everyProp(stack),
  vpc: Vpc.fromVpcAttributes(stack, "Shared", { vpcId: "vpc-0123abcd", availabilityZones: ["us-east-1a"] }),
  subnets: {
    subnets: numbers(16).map((n) => Subnet.fromSubnetId(stack, `S${n}`, `subnet-${String(n).padStart(17, "0")}`)),
  },
  ecrRepositories: numbers(12).map((n) => Repository.fromRepositoryName(stack, `R${n}`, `team/${n}`)),
});

let plain;
beforeAll(() => {
  plain = synthesize(stackWith());
});

it.each([
  ["no props", () => plain],
  ["every prop", () => synthesize(stackWith(everyProp))],
  ["the longest name and 16 subnets", () => synthesize(stackWith(largestProps, "N".repeat(128)))],
])("breaks no rule with %s, and has no property whose description has not been read", (_, make) => {
  const template = make();
  expect([brokenRulesOf(template), unreadProperties(template)]).toEqual([[], []]);
});

/** A copy of the default template in which the first `before` has become `after`. */
function edited(before, after) {
  const Resources = JSON.parse(JSON.stringify(plain.Resources).replace(before, after));
  return Object.assign(new Template(plain.folder), { Resources });
}

const BREAKAGES = {
  "the access log's format": ["$context.requestId", "$context.routeKey"],
  "a route's settings come after": [/,"BerthGatewayApiPOSTv1doorbellhost[0-9A-F]{8}"\]/, "]"],
  "a route's settings have": ["ThrottlingRateLimit", "throttlingRateLimit"],
  "a route's key": ['"GET /v1/{proxy+}"', '"GET /{version+}/jobs"'],
  "API Gateway may invoke": ["/*/*/v1/doorbell/", "/*/*/v1/bell/"],
  "an alarm's period": ['"Period":600', '"Period":90'],
  "exactly the attributes": ['"AttributeDefinitions":[', '$&{"AttributeName":"spare"},'],
  "an index lists": ['"INCLUDE"', '"KEYS_ONLY"'],
  "a route to an internet gateway": [/"DependsOn":\["BerthNetworkVpcVPCGW\w+"\]/, '"DependsOn":[]'],
  "a group's descriptions": ["The instances of Berth", "Berth's instances"],
  "a rule's description": ["The control plane", "Berth's control plane"],
  "a rate's unit": ["1 minute", "1 minutes"],
  "EventBridge may invoke": ["events.amazonaws.com", "scheduler.amazonaws.com"],
  "a managed policy has up to": ["GET/v1/*", "x".repeat(6144)],
  "a managed policy has only": ["GET/v1/*", "GET/v1/…"],
  "a role's inline policy": ["/logs/*", "x".repeat(10_240)],
  "an inline policy has only": ["/logs/*", "/logs/…"],
  "a queue hides": ['"VisibilityTimeout":65', '"VisibilityTimeout":30'],
  "a batch": ['"BatchSize":10', '"BatchSize":11'],
  "a function may read": ["sqs:ReceiveMessage", "sqs:PurgeQueue"],
  "a function's variables": ['"Variables":{', `$&"MORE":"${"x".repeat(4000)}",`],
  "no variable": ["BERTH_TABLE", "AWS_REGION"],
  "a function comes after": [/"DependsOn":\["BerthFunctionsLinkRoleDefaultPolicy\w+",/, '"DependsOn":['],
  "a function in a VPC": ["ec2:CreateNetworkInterface", "ec2:CreateTags"],
  "a bucket names": ['"SSEAlgorithm"', '"KMSMasterKeyID":"key",$&'],
  "a queue's name": ["-dead.fifo", "-dead"],
  "a queue and its dead letters": ['"FifoQueue":true,', ""],
  "a state machine's name": ['"StateMachineName":"', "$&a/"],
};

it.each(Object.values(TEMPLATE_RULES).flatMap(Object.keys))("notices a template that breaks the rule: %s", (rule) => {
  const [, breakage] = Object.entries(BREAKAGES).find(([start]) => rule.startsWith(start));
  expect(brokenRulesOf(edited(...breakage))).toContain(rule);
});

it("notices a new property, and a new type of resource", () => {
  expect([
    unreadProperties(edited('"Format":', '"Colour":"red",$&')),
    unreadProperties(edited("AWS::CloudWatch::Alarm", "AWS::CloudWatch::Dashboard")),
  ]).toEqual([["AWS::ApiGatewayV2::Stage Colour"], ["AWS::CloudWatch::Dashboard"]]);
});

it("gives a reason wherever it goes round the CDK's checked constructs", () => {
  const hatch =
    /defaultChild|(new|instanceof) Cfn(?!Output)|Override\(|DefinitionBody\.from(String|File)|new CustomResource/;
  const unexplained = readdirSync("infra").flatMap((file) => {
    const paragraphs = readFileSync(`infra/${file}`, "utf8").split("\n\n");
    return paragraphs.filter((text) => hatch.test(text) && !text.includes("// Escape hatch: "));
  });
  expect(unexplained).toEqual([]);
});

// Each line of the file is a resource of release 0.1.0's default template: its id, its type, and those properties whose
// change makes CloudFormation replace it. A null stands for a property that it did not have.
it("neither deletes nor replaces a resource of the last release, when it is deployed over that", () => {
  const released = readFileSync("test/infra/released-resources.jsonl", "utf8").trim().split("\n").map(JSON.parse);
  const today = released.map(([id, , properties]) => {
    const { Type, Properties } = plain.Resources[id] ?? {};
    return [id, Type, Object.fromEntries(Object.keys(properties).map((name) => [name, Properties?.[name] ?? null]))];
  });
  expect(today).toEqual(released);
});
