import { awsServices } from "../../adapters/aws/services.ts";
import { dispatch, type QueueEvent } from "../../control/queue/dispatch.ts";
import { dryRun } from "../../control/stack/dry-run.ts";

const services = awsServices(process.env);

export const handler = (event: QueueEvent | { dryRun: true }) =>
  "dryRun" in event ? dryRun(services) : dispatch(services, event);
