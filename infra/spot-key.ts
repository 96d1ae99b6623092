// EC2 launches a spot instance under a service role of its own, which must be allowed to use the key of its disk.
import { Annotations, Stack } from "aws-cdk-lib";
import { AnyPrincipal, PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { IKey } from "aws-cdk-lib/aws-kms";
import type { Construct } from "constructs";
import { GRANT_KEY_TO_SPOT, SPOT_KEY_OPERATIONS, SPOT_ROLE_PATH } from "../core/capacity/spot-role.ts";

/** Returns false, and warns, if the key is an imported one, whose policy the CDK cannot change. */
export function shareKeyWithSpot(scope: Construct, key: IKey): boolean {
  const stack = Stack.of(scope);
  const role = stack.formatArn({ service: "iam", region: "", resource: SPOT_ROLE_PATH });
  // KMS refuses a policy whose principal does not exist, and the role is made only at the account's first spot launch.
  // So the role is named in a condition instead.
  const { statementAdded } = key.addToResourcePolicy(
    new PolicyStatement({
      principals: [new AnyPrincipal()],
      actions: SPOT_KEY_OPERATIONS.map((operation) => `kms:${operation}`),
      resources: ["*"],
      conditions: { StringEquals: { "aws:PrincipalArn": role, "kms:CallerAccount": stack.account } },
    }),
  );
  if (!statementAdded) {
    Annotations.of(scope).addWarningV2(
      "berth:spotNeedsKeyGrant",
      `kmsKey is imported, so Berth cannot let spot instances use it. Before a job uses spot, run: ${GRANT_KEY_TO_SPOT}`,
    );
  }
  return statementAdded;
}
