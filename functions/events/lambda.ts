import { awsServices } from "../../adapters/aws/services.ts";
import { onEc2Event } from "../../control/instances/events.ts";

const services = awsServices(process.env);

export const handler = (event: unknown) => onEc2Event(services, event);
