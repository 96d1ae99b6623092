import { awsServices } from "../../adapters/aws/services.ts";
import { type HealthEvent, health } from "../../control/sweep/health.ts";

const services = awsServices(process.env);

export const handler = (event: HealthEvent) => health(services, event);
