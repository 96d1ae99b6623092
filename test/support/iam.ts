// Turns requests to the fakes into what IAM would be asked, and has an independent simulator answer.
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { ACCOUNT, arn } from "./template.ts";

export async function isAllowed(policies, { action, resource, context = {} }) {
  const { overallResult, errors } = await runSimulation(
    {
      request: {
        principal: `arn:aws:iam::${ACCOUNT}:role/Caller`,
        action,
        resource: { resource, accountId: ACCOUNT },
        contextVariables: context,
      },
      identityPolicies: policies.map((policy, index) => ({ name: String(index), policy })),
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  if (errors) throw new Error(`${action} on ${resource}: ${JSON.stringify(errors)}`);
  return overallResult === "Allowed";
}

export function policiesOf(template, functionId) {
  const { Role } = template.all("AWS::Lambda::Function").find(({ id }) => id === functionId);
  const attached = ({ Roles = [] }) => Roles.some((name) => Role.endsWith(`/${name}`));
  return ["AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"]
    .flatMap((type) => template.all(type).filter(attached))
    .map(({ PolicyDocument }) => PolicyDocument);
}

/** Amazon's public parameters have no account, which the simulator does not know, so they are given ours. */
const parameterArn = (name) => arn("ssm", `parameter${name}`);

const RESOURCES = {
  dynamodb: ({ TableName, IndexName }) =>
    arn("dynamodb", `table/${TableName}${IndexName ? `/index/${IndexName}` : ""}`),
  sqs: ({ QueueUrl }) => arn("sqs", QueueUrl.split("/").at(-1)),
  states: ({ stateMachineArn }) => stateMachineArn,
  ssm: ({ Name, Path }) => parameterArn(Name ?? Path),
  servicequotas: ({ QuotaCode }, operation) =>
    operation === "GetServiceQuota" ? arn("servicequotas", `ec2/${QuotaCode}`) : "*",
  sts: ({ RoleArn }) => RoleArn,
  iam: ({ RoleName }) => `arn:aws:iam::${ACCOUNT}:role/aws-service-role/spot.amazonaws.com/${RoleName}`,
  lambda: ({ FunctionName }) => FunctionName && arn("lambda", `function:${FunctionName}`),
  s3: ({ bucket, key }) => `arn:aws:s3:::${bucket}${key && `/${key}`}`,
};

/** One call can need several rights. `tagsOf` gives the tags of an instance or a placement group. */
export function needsOf({ service, operation, input }, tagsOf) {
  const action = `${service}:${operation}`;
  if (operation === "GetParameters") return input.Names.map((name) => ({ action, resource: parameterArn(name) }));
  if (operation === "PutEvents")
    return input.Entries.map(({ Source }) => ({
      action,
      resource: arn("events", "event-bus/default"),
      context: { "events:source": [Source] },
    }));
  if (service !== "ec2" || operation.startsWith("Describe"))
    return [{ action, resource: RESOURCES[service]?.(input, operation) ?? "*" }];
  const prefixed = (prefix, pairs) => Object.fromEntries(pairs.map(([key, value]) => [`${prefix}/${key}`, value]));
  if (operation !== "RunInstances") {
    const id = [input.InstanceId].flat()[0];
    return [
      {
        action,
        resource: arn("ec2", `instance/${id}`),
        context: prefixed("aws:ResourceTag", Object.entries(tagsOf(id))),
      },
    ];
  }

  const [{ SubnetId, SecurityGroupId }] = input.NetworkInterface ?? [input];
  const used = [
    `arn:aws:ec2:us-east-1::image/${input.ImageId}`,
    arn("ec2", `subnet/${SubnetId}`),
    arn("ec2", `security-group/${SecurityGroupId[0]}`),
  ];
  const made = [
    "instance",
    "volume",
    "network-interface",
    ...(input.InstanceMarketOptions ? ["spot-instances-request"] : []),
  ].flatMap((kind) => {
    const { Tag = [] } = input.TagSpecification.find(({ ResourceType }) => ResourceType === kind) ?? {};
    const [resource, context] = [
      arn("ec2", `${kind}/new`),
      prefixed(
        "aws:RequestTag",
        Tag.map(({ Key, Value }) => [Key, Value]),
      ),
    ];
    return [
      { action, resource, context },
      { action: "ec2:CreateTags", resource, context: { ...context, "ec2:CreateAction": "RunInstances" } },
    ];
  });
  const groups = [input.Placement?.GroupName ?? []].flat().map((name) => ({
    action,
    resource: arn("ec2", `placement-group/${name}`),
    context: prefixed("aws:ResourceTag", Object.entries(tagsOf(name))),
  }));
  return [...used.map((resource) => ({ action, resource })), ...groups, ...made];
}

/** The recorded calls that `policiesFor` their function does not allow. Callers that are no function are left out. */
export async function refusedAmong(calls, template, policiesFor = (id) => policiesOf(template, id)) {
  const refused = [];
  for (const { caller, needs } of calls) {
    for (const need of template.Resources[caller] ? needs : []) {
      if (!(await isAllowed(policiesFor(caller), need))) refused.push(`${caller} ${need.action} ${need.resource}`);
    }
  }
  return refused;
}
