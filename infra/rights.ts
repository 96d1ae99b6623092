// Who may do what. A test holds every call that a function makes to this table.
import { Stack } from "aws-cdk-lib";
import { Policy, PolicyStatement, Role } from "aws-cdk-lib/aws-iam";
import type { Function as Lambda } from "aws-cdk-lib/aws-lambda";
import { JOB_ENDED } from "../core/stack/task.ts";
import { ec2Rights } from "./ec2-rights.ts";
import type { Functions } from "./functions.ts";
import type { Parts } from "./parts.ts";

export function grantRights(functions: Functions, parts: Parts): void {
  const { api, credentials, dispatch, steps, health, events, notices, tasks, cleanup, link, vpcLink } = functions;
  const { props, storage, queues, stateMachineArn } = parts;
  const stack = Stack.of(functions);
  const give = (to: Lambda[], statements: PolicyStatement[]) => {
    for (const one of to) for (const statement of statements) one.addToRolePolicy(statement);
  };
  const allow = (to: Lambda[], actions: string[], resources: string[], conditions?: Record<string, object>) =>
    give(to, [new PolicyStatement({ actions, resources, conditions })]);
  const objects = (...folders: string[]) => folders.map((folder) => storage.bucket.arnForObjects(`${folder}/*`));
  const parameters = (path: string) => [
    stack.formatArn({ service: "ssm", resource: `parameter${parts.parameterPrefix}${path}` }),
  ];
  const { tableArn } = storage.table;
  const writers = [api, dispatch, steps, health, events, notices, tasks, cleanup];
  const jobEnders = [api, dispatch, steps, health, tasks, cleanup];

  allow([...writers, credentials], ["dynamodb:GetItem"], [tableArn]);
  allow(writers, ["dynamodb:PutItem"], [tableArn]);
  allow([api, dispatch, health, tasks, cleanup], ["dynamodb:DeleteItem"], [tableArn]);
  allow([api, dispatch, health, tasks, cleanup], ["dynamodb:Query"], [`${tableArn}/index/*`]);

  allow(jobEnders, ["sqs:SendMessage"], [queues.dispatch.queueArn]);
  allow(writers, ["sqs:SendMessage"], [queues.check.queueArn]);
  allow([...jobEnders, notices], ["sqs:SendMessage"], [queues.notices.queueArn]);
  // The rest of the functions leave an ending's event to `health`.
  allow(
    [steps, health, cleanup],
    ["events:PutEvents"],
    [stack.formatArn({ service: "events", resource: "event-bus/default" })],
    {
      "ForAllValues:StringEquals": { "events:source": JOB_ENDED.source },
    },
  );
  allow([dispatch, health], ["states:StartExecution"], [stateMachineArn]);
  // This action takes no resource. The token is what limits it.
  allow([steps, health, cleanup], ["states:SendTaskSuccess"], ["*"]);
  allow([health], ["states:SendTaskFailure"], ["*"]);
  allow([api, steps, health, cleanup], ["lambda:InvokeFunction"], [link.functionArn, vpcLink.functionArn]);

  // A signed URL has the rights of the function that signed it. Without ListBucket, a missing key is a 403.
  allow([api, dispatch, health, tasks, cleanup], ["s3:ListBucket"], [storage.bucket.bucketArn]);
  allow([api, dispatch, health], ["s3:GetObject"], objects("catalogue"));
  allow([api], ["s3:GetObject"], objects("files", "logs", "outputs"));
  // `health` copies a schedule's files onto themselves, so that they do not expire.
  allow([api, health], ["s3:PutObject"], objects("files"));
  allow([health, tasks], ["s3:GetObject"], objects("files", "outputs"));
  allow([health], ["s3:PutObject"], objects("logs", "outputs", "catalogue"));
  allow([health], ["s3:DeleteObject"], objects("logs", "outputs"));
  allow([cleanup], ["s3:DeleteObject"], [storage.bucket.arnForObjects("*")]);

  allow([api, steps, cleanup], ["ssm:GetParameter"], parameters("/*"));
  allow([steps, notices], ["ssm:GetParameters"], parameters("/secrets/*"));
  allow([notices], ["ssm:GetParameter"], parameters("/secrets/*"));
  allow([api], ["ssm:PutParameter", "ssm:DeleteParameter"], parameters("/*"));
  allow([api], ["ssm:GetParametersByPath"], parameters("/secrets*"));
  allow(
    [dispatch],
    ["ssm:GetParameter", "ssm:PutParameter", "ssm:DeleteParameter"],
    parameters("/ssh-keys/_instances/*"),
  );
  allow([health], ["ssm:GetParameter", "ssm:DeleteParameter"], parameters("/ssh-keys/*"));
  allow([health], ["ssm:GetParametersByPath"], parameters("/ssh-keys*"));
  allow([cleanup], ["ssm:GetParametersByPath", "ssm:DeleteParameter"], [...parameters(""), ...parameters("/*")]);

  const images = [props.machineImages, ...props.fleets.map((fleet) => Object(fleet.machine_images))].flatMap((named) =>
    Object.values<string>(named),
  );
  const ec2 = ec2Rights(
    parts.network,
    parts.deployment,
    images.filter((name) => name.startsWith("/")),
  );
  give([dispatch], [...ec2.launch, ...ec2.readImages, ...ec2.readNetwork, ...ec2.readTags]);
  give([health], [...ec2.launch, ...ec2.inspectAndTerminate, ...ec2.readCatalogue]);
  give([cleanup], ec2.inspectAndTerminate);
  give([vpcLink], ec2.joinVpc);

  // A pass starts the launcher by invoking its own function. A function waits for its role's default policy, so that
  // policy cannot name the function.
  new Policy(functions, "Launcher", {
    roles: [functions.roleOf(dispatch)],
    statements: [new PolicyStatement({ actions: ["lambda:InvokeFunction"], resources: [dispatch.functionArn] })],
  });

  // The sweep changes the format of stored jobs only once a deploy can no longer be rolled back.
  allow([health], ["cloudformation:DescribeStacks"], [stack.stackId]);

  // For `berth doctor`.
  allow([api], ["lambda:InvokeFunction"], [dispatch.functionArn]);
  allow([api], ["lambda:GetAccountSettings"], ["*"]);
  give([api], ec2.readNetwork);
  allow([api], ["servicequotas:GetServiceQuota"], [stack.formatArn({ service: "servicequotas", resource: "ec2/*" })]);
  allow([api], ["servicequotas:GetAWSDefaultServiceQuota"], ["*"]);
  // A role that does not exist is looked for with no path.
  allow(
    [api],
    ["iam:GetRole"],
    [stack.formatArn({ service: "iam", region: "", resource: "role/*AWSServiceRoleForEC2Spot" })],
  );

  for (const repository of props.ecrRepositories) repository.grantPull(steps);
  for (const role of Object.values(props.jobRoles)) {
    allow([credentials], ["sts:AssumeRole"], [role.roleArn]);
    // A role in another stack cannot name this one's, since this stack already depends on that one.
    if (role instanceof Role && Stack.of(role) === stack) {
      role.assumeRolePolicy?.addStatements(
        new PolicyStatement({ actions: ["sts:AssumeRole"], principals: [functions.roleOf(credentials)] }),
      );
    }
  }

  if (!props.kmsKey) return;
  const throughAws = { StringLike: { "kms:ViaService": `*.${stack.region}.amazonaws.com` } };
  const uses = ["kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey*", "kms:ReEncrypt*", "kms:DescribeKey"];
  allow([...writers, credentials], uses, [props.kmsKey.keyArn], throughAws);
  allow([dispatch, health], ["kms:CreateGrant"], [props.kmsKey.keyArn], {
    Bool: { "kms:GrantIsForAWSResource": "true" },
  });
}
