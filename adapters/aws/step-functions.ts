import {
  ExecutionAlreadyExists,
  SendTaskSuccessCommand,
  type SFNClient,
  StartExecutionCommand,
  TaskDoesNotExist,
  TaskTimedOut,
} from "@aws-sdk/client-sfn";
import type { Executions } from "../../control/ports/services.ts";
import { executionName } from "../../core/stack/state-machine.ts";

export const stepFunctions = (client: SFNClient, stateMachineArn: string): Executions => ({
  async start(input) {
    const start = new StartExecutionCommand({
      stateMachineArn,
      name: executionName(input),
      input: JSON.stringify(input),
    });
    await client.send(start).catch((error) => {
      if (!(error instanceof ExecutionAlreadyExists)) throw error;
    });
  },
  async answer(taskToken, outcome) {
    await client.send(new SendTaskSuccessCommand({ taskToken, output: JSON.stringify(outcome) })).catch((error) => {
      // A token that has been answered already also "times out".
      if (!(error instanceof TaskTimedOut || error instanceof TaskDoesNotExist)) throw error;
    });
  },
});
