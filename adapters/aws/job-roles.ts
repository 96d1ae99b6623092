import { AssumeRoleCommand, type STSClient } from "@aws-sdk/client-sts";
import type { JobRoles } from "../../control/ports/services.ts";
import { roleCredentials } from "../../core/api/bodies.ts";

/** `arns` is by the names that jobs use. */
export const jobRoles = (
  client: STSClient,
  arns: Record<string, string>,
  apiUrl: string,
  region: string,
): JobRoles => ({
  names: Object.keys(arns),
  region,
  urlFor: (attemptId) => `${apiUrl}/v1/credentials/${attemptId}`,

  // One role that assumes another gets an hour at most, which is also the default.
  async assume(name, RoleSessionName) {
    const { Credentials } = await client.send(new AssumeRoleCommand({ RoleArn: arns[name], RoleSessionName }));
    const { AccessKeyId, SecretAccessKey, SessionToken: Token, Expiration } = Credentials ?? {};
    return roleCredentials.parse({ AccessKeyId, SecretAccessKey, Token, Expiration: Expiration?.toISOString() });
  },
});
