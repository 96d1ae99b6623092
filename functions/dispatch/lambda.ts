import { awsServices } from "../aws/services.ts";
import { dispatch, type QueueEvent } from "./dispatch.ts";

const services = awsServices(process.env);

export const handler = (event: QueueEvent) => dispatch(services, event);
