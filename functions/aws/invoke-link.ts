import { InvokeCommand, type LambdaClient } from "@aws-sdk/client-lambda";
import type { LinkRequest } from "../link/request.ts";

const PRIVATE_ADDRESS = /^(10|172\.(1[6-9]|2\d|3[01])|192\.168)\.[\d.]+$|\.internal$/;

/** The copy inside the VPC has no way out, and the other has no way in. */
export const invokeLink =
  (client: LambdaClient, functions: { inside: string; outside: string }) =>
  async (request: LinkRequest): Promise<unknown> => {
    const { isInstance, hops } = request.target;
    const FunctionName =
      isInstance || PRIVATE_ADDRESS.test(hops[0]?.hostname ?? "") ? functions.inside : functions.outside;
    const { Payload, FunctionError } = await client.send(
      new InvokeCommand({ FunctionName, Payload: JSON.stringify(request) }),
    );
    const reply = JSON.parse(Payload?.transformToString() || "null");
    // The function's own failure comes inside a success.
    if (FunctionError) throw new Error(`link failed: ${reply?.errorMessage}`);
    return reply;
  };
