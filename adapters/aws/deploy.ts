import { type CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import type { Deploy } from "../../core/stack/upgrade.ts";

/** In any other state, functions of two releases may stand side by side, or CloudFormation may still go back. */
const OVER = ["UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"];

export async function latestDeploy(client: CloudFormationClient, StackName: string): Promise<Deploy> {
  const { Stacks } = await client.send(new DescribeStacksCommand({ StackName }));
  const { StackStatus = "", LastUpdatedTime } = Stacks?.[0] ?? {};
  if (StackStatus === "CREATE_COMPLETE") return { state: "sole" };
  if (!OVER.includes(StackStatus)) return { state: "unfinished" };
  return { state: "over", id: `${StackStatus} ${LastUpdatedTime?.toISOString()}` };
}
