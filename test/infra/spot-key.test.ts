// Spot's service role must be able to use the key that encrypts an instance's disk.
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { Key } from "aws-cdk-lib/aws-kms";
import { expect, it } from "vitest";
import { stackWith, synthesize } from "../support/synth.ts";
import { ACCOUNT, arn } from "../support/template.ts";

const KEY = arn("kms", "key/1234abcd-12ab-34cd-56ef-1234567890ab");
const SPOT_ROLE = "aws-service-role/spot.amazonaws.com/AWSServiceRoleForEC2Spot";

it("lets spot's service role, and no other role, use a key that the app makes", async () => {
  const template = synthesize(stackWith((stack) => ({ kmsKey: new Key(stack, "Key") })));
  const [{ KeyPolicy }] = template.all("AWS::KMS::Key");
  const mayUse = async (role, action) => {
    const principal = `arn:aws:iam::${ACCOUNT}:role/${role}`;
    const contextVariables = { "aws:PrincipalArn": principal, "kms:CallerAccount": ACCOUNT };
    const request = { principal, action, resource: { resource: KEY, accountId: ACCOUNT }, contextVariables };
    const policies = { identityPolicies: [], serviceControlPolicies: [], resourceControlPolicies: [] };
    return (await runSimulation({ request, resourcePolicy: KeyPolicy, ...policies }, {})).overallResult === "Allowed";
  };
  expect([
    await mayUse(SPOT_ROLE, "kms:CreateGrant"),
    await mayUse(SPOT_ROLE, "kms:GenerateDataKeyWithoutPlaintext"),
    await mayUse(SPOT_ROLE, "kms:ScheduleKeyDeletion"),
    await mayUse("Other", "kms:Decrypt"),
  ]).toEqual([true, true, false, false]);
  expect([template.cloudSettings.spotMayUseKey, template.warnings]).toEqual([true, []]);
});

it("gives the command for the grant, if the key is an imported one", () => {
  const template = synthesize(stackWith((stack) => ({ kmsKey: Key.fromKeyArn(stack, "Key", KEY) })));
  expect([template.cloudSettings.spotMayUseKey, template.warnings]).toEqual([
    false,
    [expect.stringMatching(/aws kms create-grant .*AWSServiceRoleForEC2Spot/)],
  ]);
});
