import { Logger } from "@aws-lambda-powertools/logger";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { S3Client } from "@aws-sdk/client-s3";
import { SFNClient } from "@aws-sdk/client-sfn";
import { SQSClient } from "@aws-sdk/client-sqs";
import { systemClock as clock } from "../../core/clock.ts";
import { stackEnvironment } from "../../core/stack-environment.ts";
import { SECOND } from "../../core/units.ts";
import { type Services, Unreachable } from "../services.ts";
import { HostStore } from "../store/hosts.ts";
import { JobStore } from "../store/jobs.ts";
import { s3Logs } from "./s3-logs.ts";
import { sqsQueues } from "./sqs-queues.ts";
import { stepFunctions } from "./step-functions.ts";

/** The SDK has no timeout of its own, and without the flag it only warns of one. */
const bounded = {
  requestHandler: { connectionTimeout: 2 * SECOND, requestTimeout: 8 * SECOND, throwOnRequestTimeout: true },
};

export function awsServices(environment: NodeJS.ProcessEnv): Services {
  const env = stackEnvironment.parse(environment);
  const table = { client: new DynamoDBClient(bounded), name: env.BERTH_TABLE, clock };
  return {
    clock,
    log: new Logger({ serviceName: "berth" }),
    jobs: new JobStore(table),
    hosts: new HostStore(table),
    logs: s3Logs(new S3Client(bounded), env.BERTH_BUCKET),
    queues: sqsQueues(new SQSClient(bounded), env.BERTH_DISPATCH_QUEUE, env.BERTH_CHECK_QUEUE),
    executions: stepFunctions(new SFNClient(bounded), env.BERTH_STATE_MACHINE),
    link: { call: ({ name }) => Promise.reject(new Unreachable(`the stack has no route to ${name}`)) },
  };
}
