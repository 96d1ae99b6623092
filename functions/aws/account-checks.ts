// What `berth doctor` asks of the AWS account.
import { GetRoleCommand, IAMClient, NoSuchEntityException } from "@aws-sdk/client-iam";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { GetServiceQuotaCommand, ServiceQuotasClient } from "@aws-sdk/client-service-quotas";
import * as z from "zod";
import { type Check, check } from "../../core/api.ts";
import { messageOf } from "../../core/errors.ts";
import { counted } from "../../core/units.ts";
import { bounded } from "./timeouts.ts";

/** The on-demand quota's code and the spot one's, for each group of families, with the vCPUs that a start needs. */
const QUOTAS = [
  { name: "vCPU quota", codes: ["L-1216C47A", "L-34B43A08"], enough: 16 },
  { name: "GPU quota, G types", codes: ["L-DB2E81BA", "L-3819A6DF"], enough: 4 },
  { name: "GPU quota, P types", codes: ["L-417A185B", "L-7212CCBC"], enough: 8 },
];

export function accountChecks(environment: NodeJS.ProcessEnv): () => Promise<Check[]> {
  const FunctionName = z.string().parse(environment.BERTH_DISPATCH_FUNCTION);
  const [lambda, quotas, iam] = [
    new LambdaClient(bounded(20)),
    new ServiceQuotasClient(bounded()),
    new IAMClient(bounded()),
  ];

  // The dispatcher makes the dry run itself, since it is its role that has to be allowed.
  const launch = async (): Promise<Check> => {
    const { Payload, FunctionError } = await lambda.send(
      new InvokeCommand({ FunctionName, Payload: '{"dryRun":true}' }),
    );
    const answer = JSON.parse(Payload?.transformToString() ?? "");
    if (FunctionError) throw new Error(answer.errorMessage);
    return check.parse(answer);
  };

  const quota = async ({ name, codes, enough }: (typeof QUOTAS)[number]): Promise<Check> => {
    const read = async (QuotaCode: string) =>
      (await quotas.send(new GetServiceQuotaCommand({ ServiceCode: "ec2", QuotaCode }))).Quota?.Value ?? 0;
    const [onDemand = 0, spot = 0] = await Promise.all(codes.map(read));
    const message = `${counted(onDemand, "vCPU")} on demand, and ${counted(spot, "vCPU")} on spot.`;
    const short = codes.find((_, index) => (index === 0 ? onDemand : spot) < enough);
    if (!short) return { name, status: "ok", message };
    const hint = `To have more: aws service-quotas request-service-quota-increase --service-code ec2 --quota-code ${short} --desired-value 64`;
    return { name, status: "warning", message, hint };
  };

  const spotRole = async (): Promise<Check> => {
    const name = "Spot's service role";
    try {
      await iam.send(new GetRoleCommand({ RoleName: "AWSServiceRoleForEC2Spot" }));
      return { name, status: "ok", message: "It exists." };
    } catch (error) {
      if (!(error instanceof NoSuchEntityException)) throw error;
      const hint =
        "If a boundary or policy forbids that: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com";
      return { name, status: "warning", message: "It does not exist yet. The first spot launch makes it.", hint };
    }
  };

  const orUnknown = (name: string, asked: Promise<Check>) =>
    asked.catch(
      (error): Check => ({ name, status: "warning", message: `It could not be checked: ${messageOf(error)}` }),
    );
  return () =>
    Promise.all([
      orUnknown("Launching", launch()),
      ...QUOTAS.map((one) => orUnknown(one.name, quota(one))),
      orUnknown("Spot's service role", spotRole()),
    ]);
}
