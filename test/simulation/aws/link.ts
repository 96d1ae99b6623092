// The `link` function, with a machine's methods in place of SSH.
import { MiB, SECOND } from "../../../core/units.ts";
import { awsError } from "./errors.ts";

const PAYLOAD_BYTES = 6 * MiB;
const TOO_LARGE = { errorType: "Function.ResponseSizeTooLarge", errorMessage: "The response is too large." };
const DIAL_TIMEOUT_MS = 10 * SECOND;

const tasks = {
  meet: () => ["ssh-ed25519 AAAA"],
  install: (machine, { settings }) => machine.install(settings),
  uninstall: () => ({}),
  call: async (machine, { method, params }) => {
    const result = await machine.call(method, params);
    return result?.data ? { ...result, data: result.data.toString("base64") } : result;
  },
};

/** The real function parses a call's parameters, which turns the base64 of a transfer's answer into bytes. */
const asBytes = (key, value) => (key === "data" && typeof value === "string" ? Buffer.from(value, "base64") : value);

/** Answers as Lambda's Invoke does. */
export async function runLink(world, payload) {
  if (payload.length > PAYLOAD_BYTES) throw awsError("RequestTooLargeException", 413);
  world.lambda.requireActiveLink();
  const request = JSON.parse(payload, asBytes);
  const scale = request.method === "sync" ? world.syncScale : 1;
  if (request.params?.page) request.params.page.maxBytes *= scale;
  const reply = JSON.stringify(await world.lambda.execute("link", () => dial(world, request)));
  if (Buffer.byteLength(reply) <= PAYLOAD_BYTES * scale) return { Payload: { transformToString: () => reply } };
  return { FunctionError: "Unhandled", Payload: { transformToString: () => JSON.stringify(TOO_LARGE) } };
}

async function dial(world, request) {
  await world.pass("login");
  const machine = world.machines.get(request.target.hops[0].hostname);
  const answers = machine?.isReachable && world.time.now() >= machine.firewalledUntil;
  const result = await (answers ? tasks[request.task](machine, request) : world.time.sleep(DIAL_TIMEOUT_MS));
  if (result?.errands?.length > 0 && world.faults.strikes("error during a transfer"))
    world.faults.strikeNext("server error");
  if (result !== undefined) return { result };
  machine?.meet("failed dial");
  return { unreachable: "did not answer", fault: machine?.dialFault ?? "network" };
}
