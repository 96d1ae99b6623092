import { InvokeCommand, type LambdaClient } from "@aws-sdk/client-lambda";
import pLimit, { type LimitFunction } from "p-limit";
import type { LinkRequest } from "../link/request.ts";

/** Each call is a new SSH login, and sshd starts to drop them when ten are unfinished. */
const LOGINS_PER_HOST = 4;

export function invokeLink(client: LambdaClient, FunctionName: string): (request: LinkRequest) => Promise<unknown> {
  const limits = new Map<string, LimitFunction>();
  return (request) => {
    const { installId } = request.target;
    const limit = limits.get(installId) ?? pLimit(LOGINS_PER_HOST);
    limits.set(installId, limit);
    return limit(async () => {
      const { Payload, FunctionError } = await client.send(
        new InvokeCommand({ FunctionName, Payload: JSON.stringify(request) }),
      );
      const reply = JSON.parse(Payload?.transformToString() || "null");
      // The function's own failure comes inside a success.
      if (FunctionError) throw new Error(`link failed: ${reply?.errorMessage}`);
      return reply;
    });
  };
}
