import { awsServices } from "../aws/services.ts";
import { dryRun } from "../cloud/dry-run.ts";
import { dispatch, type QueueEvent } from "./dispatch.ts";

const services = awsServices(process.env);

export const handler = (event: QueueEvent | { dryRun: true }) =>
  "dryRun" in event ? dryRun(services) : dispatch(services, event);
