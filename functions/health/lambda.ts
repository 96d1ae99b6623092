import { awsServices } from "../aws/services.ts";
import { type HealthEvent, health } from "./health.ts";

const services = awsServices(process.env);

export const handler = (event: HealthEvent) => health(services, event);
