import { awsServices } from "../../adapters/aws/services.ts";
import { runStep } from "../../control/jobs/steps.ts";

const services = awsServices(process.env);

export const handler = (event: unknown) => runStep(services, event);
