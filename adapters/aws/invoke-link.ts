import { InvokeCommand, type LambdaClient } from "@aws-sdk/client-lambda";
import { LinkUnavailable, ServiceBusy } from "../../control/ports/passing-trouble.ts";
import type { LinkRequest } from "../ssh/request.ts";

/**
 * Lambda takes the network interfaces from a function in a VPC that has been idle for 14 days. The next call fails and
 * has them made again, and so do all calls until that is done. The other errors are those of an account that is short
 * of executions, interfaces or addresses.
 */
const NOT_RUN =
  /^(ResourceNotReady|ResourceConflict|ENINotReady|CodeArtifactUser(Pending|Deleted)|TooManyRequests|EC2Throttled|ENILimitReached|SubnetIPAddressLimitReached)Exception$/;

/** Tells a function that Lambda has not run from one that has run and failed. */
export const asLinkError = (error: unknown): unknown =>
  error instanceof Error && NOT_RUN.test(error.name)
    ? new LinkUnavailable(`Lambda cannot run Berth's link function yet: ${error.message} (${error.name})`)
    : error;

const SANDBOX_DIED = /^(Sandbox\.Timedout|Runtime\.ExitError)$/;

const PRIVATE_ADDRESS = /^(10|172\.(1[6-9]|2\d|3[01])|192\.168)\.[\d.]+$|\.internal$/;

/** By the time that a replacer is called, a Buffer has turned itself into a list of numbers, so this asks its holder. */
function bytesAsBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return Buffer.isBuffer(original) ? original.toString("base64") : value;
}

/** The copy inside the VPC has no way out, and the other has no way in. */
export const invokeLink =
  (client: LambdaClient, functions: { inside: string; outside: string }) =>
  async (request: LinkRequest): Promise<unknown> => {
    const { isInstance, hops } = request.target;
    const FunctionName =
      isInstance || PRIVATE_ADDRESS.test(hops[0]?.hostname ?? "") ? functions.inside : functions.outside;
    const { Payload, FunctionError } = await client
      .send(new InvokeCommand({ FunctionName, Payload: JSON.stringify(request, bytesAsBase64) }))
      .catch((error) => Promise.reject(asLinkError(error)));
    const reply = JSON.parse(Payload?.transformToString() || "null");
    // The function's own failure comes inside a success.
    if (!FunctionError) return reply;
    const message = `link failed: ${reply?.errorMessage}`;
    throw SANDBOX_DIED.test(reply?.errorType ?? "") ? new ServiceBusy(message) : new Error(message);
  };
