// The variables that the stack gives its functions, and the check that Lambda will accept their size.
import { Stack, StringConcat, Tokenization } from "aws-cdk-lib";
import type { StackEnvironment } from "../core/stack/environment.ts";
import type { Parts } from "./parts.ts";

/** Lambda measures a function's variables as one JSON object, in which each quote within a value takes two bytes. */
const LAMBDA_LIMIT_BYTES = 4096;

/** The lengths of what CloudFormation fills in during the deploy: each at its longest, and a role's as a rule. */
const LENGTHS = { function: 64, bucket: 63, queueUrl: 140, subnet: 24, key: 90, role: 95 };

/** What the functions construct alone knows. */
export type OwnVariables = Pick<
  StackEnvironment,
  "BERTH_LINK_FUNCTION" | "BERTH_VPC_LINK_FUNCTION" | "BERTH_SHIM_BUILD"
>;

export function environmentOf(parts: Parts, own: OwnVariables): StackEnvironment {
  // The size is checked for the `api` function, which has one variable more than the others. The `health` function has an
  // extra variable too, but that one is shorter for all but the longest names.
  const largest = { ...variables(parts, own, standIn), BERTH_DISPATCH_FUNCTION: "x".repeat(LENGTHS.function) };
  const bytes = Buffer.byteLength(JSON.stringify(largest));
  if (bytes > LAMBDA_LIMIT_BYTES) {
    throw new Error(
      `With these fleets, jobRoles and ecrRepositories, a function's variables come to about ${bytes} bytes, and Lambda allows ${LAMBDA_LIMIT_BYTES}. Apply fleets with the CLI, or name repositories with a *.`,
    );
  }
  return variables(parts, own, (value) => value);
}

/** Text about as long as `value` will be after the deploy. `length` is the estimate for a value that is wholly unknown. */
function standIn(value: string, length = 100): string {
  const fragments = Tokenization.reverseString(value);
  const fill = (size: number) => "x".repeat(size);
  if (fragments.tokens.length === 0) return value;
  if (fragments.length === 1) return fill(length);
  // Within a longer value, a token is nearly always an account, a region, a partition or a domain.
  return String(fragments.mapTokens({ mapToken: () => fill(14) }).join(new StringConcat()));
}

function variables(parts: Parts, own: OwnVariables, fill: typeof standIn): StackEnvironment {
  const { props, deployment, storage, queues, network, gateway } = parts;
  const cloud = {
    deployment,
    subnetIds: network.subnets.map(({ subnetId }) => fill(subnetId, LENGTHS.subnet)),
    securityGroupId: fill(network.instances.securityGroupId, LENGTHS.subnet),
    maxInstances: props.maxInstances,
    images: props.machineImages,
    kmsKeyId: props.kmsKey && fill(props.kmsKey.keyArn, LENGTHS.key),
    spotMayUseKey: parts.spotMayUseKey,
    fleets: props.fleets,
  };
  const roles = Object.entries(props.jobRoles).map(([name, { roleArn }]) => [name, fill(roleArn, LENGTHS.role)]);
  const repositories = props.ecrRepositories.map(({ repositoryUri }) => fill(repositoryUri));
  return {
    BERTH_CLOUD: JSON.stringify(cloud),
    BERTH_JOB_ROLES: JSON.stringify(Object.fromEntries(roles)),
    BERTH_ECR_REPOSITORIES: repositories.join(","),
    // CloudFormation names a table after its stack and its logical id.
    BERTH_TABLE: fill(storage.table.tableName, Stack.of(storage).stackName.length + deployment.length + 40),
    BERTH_BUCKET: fill(storage.bucket.bucketName, LENGTHS.bucket),
    BERTH_RETENTION_DAYS: String(props.retention.toDays()),
    BERTH_DISPATCH_QUEUE: fill(queues.dispatch.queueUrl, LENGTHS.queueUrl),
    BERTH_CHECK_QUEUE: fill(queues.check.queueUrl, LENGTHS.queueUrl),
    BERTH_STATE_MACHINE: fill(parts.stateMachineArn),
    BERTH_PARAMETER_PREFIX: parts.parameterPrefix,
    BERTH_API_URL: fill(gateway.url),
    BERTH_LINK_FUNCTION: fill(own.BERTH_LINK_FUNCTION, LENGTHS.function),
    BERTH_VPC_LINK_FUNCTION: fill(own.BERTH_VPC_LINK_FUNCTION, LENGTHS.function),
    BERTH_SHIM_BUILD: own.BERTH_SHIM_BUILD,
  };
}
