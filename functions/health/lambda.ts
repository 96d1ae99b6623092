import { CloudFormationClient } from "@aws-sdk/client-cloudformation";
import { latestDeploy } from "../../adapters/aws/deploy.ts";
import { awsServices } from "../../adapters/aws/services.ts";
import { bounded } from "../../adapters/aws/timeouts.ts";
import { type HealthEvent, health } from "../../control/sweep/health.ts";

const cloudFormation = new CloudFormationClient(bounded());
const stackName = process.env.BERTH_STACK ?? "";
const services = { ...awsServices(process.env), latestDeploy: () => latestDeploy(cloudFormation, stackName) };

export const handler = (event: HealthEvent) => health(services, event);
