import { awsServices } from "../aws/services.ts";
import { runStep } from "./steps.ts";

const services = awsServices(process.env);

export const handler = (event: unknown) => runStep(services, event);
