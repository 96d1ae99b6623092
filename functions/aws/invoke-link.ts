import { InvokeCommand, type LambdaClient } from "@aws-sdk/client-lambda";
import type { LinkRequest } from "../link/request.ts";

export const invokeLink =
  (client: LambdaClient, FunctionName: string) =>
  async (request: LinkRequest): Promise<unknown> => {
    const { Payload, FunctionError } = await client.send(
      new InvokeCommand({ FunctionName, Payload: JSON.stringify(request) }),
    );
    const reply = JSON.parse(Payload?.transformToString() || "null");
    // The function's own failure comes inside a success.
    if (FunctionError) throw new Error(`link failed: ${reply?.errorMessage}`);
    return reply;
  };
