import { awsServices } from "../../adapters/aws/services.ts";
import { runLauncher } from "../../control/instances/launcher.ts";
import { dispatch, type QueueEvent } from "../../control/queue/dispatch.ts";
import { dryRun } from "../../control/stack/dry-run.ts";

const services = awsServices(process.env);

export function handler(event: QueueEvent | { dryRun: true } | { launchFor: unknown }) {
  if ("Records" in event) return dispatch(services, event);
  return "dryRun" in event ? dryRun(services) : runLauncher(services, event);
}
