// What one of Lambda's sandboxes has of the world. Where an adapter needs only a client, it is the real one.

import { SSMClient } from "@aws-sdk/client-ssm";
import { eventBridge } from "../../../adapters/aws/events.ts";
import { invokeLink } from "../../../adapters/aws/invoke-link.ts";
import { s3Logs } from "../../../adapters/aws/s3-logs.ts";
import { sqsQueues } from "../../../adapters/aws/sqs-queues.ts";
import { ssmSecrets } from "../../../adapters/aws/ssm-secrets.ts";
import { stepFunctions, usersTasks } from "../../../adapters/aws/step-functions.ts";
import { sshLink } from "../../../adapters/ssh/ssh-link.ts";
import { withMergedAdvances } from "../../../adapters/store/advances.ts";
import { CloudTables } from "../../../adapters/store/cloud.ts";
import { storesIn } from "../../../adapters/store/stores.ts";
import { createApi } from "../../../control/api/api.ts";
import { onEc2Event } from "../../../control/instances/events.ts";
import { runLauncher } from "../../../control/instances/launcher.ts";
import { runStep } from "../../../control/jobs/steps.ts";
import { runTask } from "../../../control/jobs/task.ts";
import { notices } from "../../../control/notices/send.ts";
import { dispatch } from "../../../control/queue/dispatch.ts";
import { health } from "../../../control/sweep/health.ts";
import { DAY, HOUR, SECOND } from "../../../core/units.ts";
import { CATALOGUE } from "./ec2.ts";
import { runLink } from "./link.ts";
import { callsFrom } from "./sdk.ts";

const EC2_CALLS = {
  launch: "RunInstances",
  find: "DescribeInstances",
  list: "DescribeInstances",
  terminate: "TerminateInstances",
  consoleTail: "GetConsoleOutput",
};

/** What the logger and the metrics' format add to a line. */
const LINE_BYTES = 180;

const HANDLERS = { createApi, dispatch, health, notices, onEc2Event, runLauncher, runStep, runTask };

/** Its `handlers` are those of the release that the sandbox runs. */
export function servicesFor(world, sandbox) {
  const { table, ec2, bucket, settings, meter } = world;
  const { clock } = sandbox;
  const call = callsFrom(world, sandbox);

  /** `model` has a method for each operation, and says with `apiOf` what each counts as. */
  const clientOf = (service, model) => ({
    send(command) {
      const operation = command.constructor.name.replace(/Command\d*$/, "");
      const api = model.apiOf?.(operation, command.input) ?? operation;
      return call(service, api, () => model[operation](command.input));
    },
  });
  const queues = {
    apiOf: (_, { MessageGroupId }) => (MessageGroupId ? "SendMessage, FIFO" : "SendMessage"),
    SendMessage: ({ QueueUrl, MessageBody, DelaySeconds }) => world.queues[QueueUrl].send(MessageBody, DelaySeconds),
  };
  // Berth repeats a launch itself, and has the SDK make only one try.
  const ofEc2 = ([method, api]) => [
    method,
    (input) => call("EC2", api, () => ec2[method](input), method === "launch" ? 1 : undefined),
  ];
  const access = {
    client: {
      async send({ input }) {
        const isOfAdvance =
          input.Item?.lane === "parents" || (input.Item?.revision === 0 && /^outcomes#|_/.test(input.Item.pk));
        if (isOfAdvance && world.faults.strikes("stalled advance"))
          await clock.sleep(world.chance.between(SECOND, 40 * SECOND));
        return call("DynamoDB", "DynamoDB", () => table.serve(input));
      },
    },
    name: "table",
    clock,
  };
  // The SDK's paginators take only a client of their own class.
  const ssm = Object.setPrototypeOf(clientOf("Parameter Store", world.parameters), SSMClient.prototype);
  const secrets = ssmSecrets(ssm, "/berth", clock);
  const blobs = bucket.blobStore(call);
  const lambda = { send: ({ input }) => call("Lambda", undefined, () => runLink(world, input.Payload)) };
  const note = (message, fields) => {
    const text = JSON.stringify(fields, (_, value) => (value instanceof Error ? String(value) : value));
    meter.use("log bytes", LINE_BYTES + text.length);
    world.audit.sawText("a function's log", text);
    world.reached(`log: ${message}`);
    world.note(message, text);
    if (fields.error instanceof Error) world.onFailure(fields.error);
  };

  return {
    handlers: HANDLERS,
    access,
    clock,
    log: { info: note, warn: note, error: note },
    measure(metric, _, dimensions) {
      const hour = JSON.stringify([metric, dimensions, Math.floor(clock.now() / HOUR)]);
      meter.use("log bytes", LINE_BYTES);
      if (!world.metricHours.has(hour)) meter.use("metric hours");
      world.metricHours.add(hour);
    },
    ...storesIn(access),
    logs: {
      ...s3Logs(clientOf("S3", bucket), "bucket"),
      form: async (id) => bucket.formFor(`logs/v1/${id}/`),
      delete: (id) => blobs.deleteUnder(`logs/v1/${id}/`),
    },
    blobs,
    retentionMs: () => 90 * DAY,
    latestDeploy: () => call("CloudFormation", "DescribeStacks", () => world.oldFunctions.latestDeploy()),
    secrets,
    registryLogin: async () => undefined,
    queues: withMergedAdvances(
      sqsQueues(clientOf("SQS", queues), { dispatch: "dispatch", check: "check", notices: "notices" }),
      access,
    ),
    executions: stepFunctions(clientOf("Step Functions", world.stepFunctions), "attempts"),
    tasks: usersTasks(clientOf("Step Functions", world.outside)),
    ...eventBridge(clientOf("EventBridge", world.outside), "ours"),
    receivers: world.outside.receiversFor(clock),
    link: sshLink({ secrets, invoke: invokeLink(lambda, {}), shimBuild: "simulated", apiUrl: "https://api" }),
    cloud: {
      settings,
      store: new CloudTables(access, settings.fleets),
      ec2: {
        image: async () => ec2.image(),
        launchSettings: async () => ec2.launchSettings(),
        ...Object.fromEntries(Object.entries(EC2_CALLS).map(ofEc2)),
      },
      startLauncher: (event) =>
        call(
          "Lambda",
          "Invoke",
          () => void world.lambda.deliverEvent("dispatch", (own) => own.handlers.runLauncher?.(own, event)),
        ),
      catalogue: { version: "1", read: async () => CATALOGUE, refresh: async () => {} },
    },
  };
}
