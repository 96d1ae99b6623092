import { awsServices } from "../aws/services.ts";
import { onEc2Event } from "./events.ts";

const services = awsServices(process.env);

export const handler = (event: unknown) => onEc2Event(services, event);
