// One invocation of a function. Each of its calls takes time, and may be throttled, lose its reply, or be its last.
import { schemas } from "../../core/protocol.ts";
import { executionName } from "../../core/state-machine.ts";
import { SECOND } from "../../core/units.ts";
import { Unreachable } from "../../functions/services.ts";
import { CloudStore } from "../../functions/store/cloud.ts";
import { HostStore } from "../../functions/store/hosts.ts";
import { JobStore } from "../../functions/store/jobs.ts";
import { timeouts } from "../../infra/parts.ts";
import { awsError, CATALOGUE } from "./ec2.ts";
import { never } from "./time.ts";

export function invoke(world, name, handler) {
  return new Promise((resolve, reject) => {
    const over = new AbortController();
    const die = (cause) => {
      over.abort();
      reject(awsError(cause));
      return never();
    };
    void world.time
      .sleep(timeouts[name] * SECOND, over.signal)
      .then(() => over.signal.aborted || die("Sandbox.Timedout"));
    handler(servicesFor(world, () => over.signal.aborted, die))
      .then(resolve, reject)
      .finally(() => over.abort());
  });
}

function servicesFor(world, isDead, die) {
  const { chance, table, ec2, settings } = world;
  const clock = world.time.of(isDead);

  /** With `isRetried`, as by the SDK, a call whose reply is lost is made a second time. */
  async function call(work, { isRetried = true, throttle = "ThrottlingException", ms = 10 } = {}) {
    if (world.strikes("crash")) await die("Runtime.ExitError");
    await clock.sleep(chance.between(ms / 2, ms * 2));
    if (world.strikes("throttling")) throw awsError(throttle);
    const result = await work();
    if (isDead() || world.strikes("crash")) await die("Runtime.ExitError");
    await clock.sleep(chance.between(1, ms));
    if (!world.strikes("lost reply")) return result;
    await clock.sleep(8 * SECOND);
    if (isRetried) return call(work, { isRetried: false, throttle, ms });
    throw awsError("TimeoutError");
  }

  const dial = (host, work) =>
    call(
      async () => {
        const machine = world.machines.get(host.ssh.hops[0].hostname);
        const result = machine?.isReachable ? await work(machine) : await clock.sleep(10 * SECOND);
        if (result === undefined) throw new Unreachable("did not answer");
        return result;
      },
      { ms: 200 },
    );
  const ofEc2 = (method) => (input) =>
    call(() => ec2[method](input), { isRetried: method !== "launch", throttle: "RequestLimitExceeded", ms: 500 });
  const access = { client: { send: ({ input }) => call(() => table.serve(input)) }, name: "table", clock };
  const note = (message, fields) => world.note(message, fields);

  return {
    clock,
    log: { info: note, warn: note, error: note },
    measure() {},
    jobs: new JobStore(access),
    hosts: new HostStore(access),
    secrets: { put: () => call(() => {}), delete: () => call(() => {}) },
    registryLogin: async () => undefined,
    queues: {
      dispatch: (message) => call(() => world.dispatchQueue.send(message)),
      check: (message, seconds) => call(() => world.checkQueue.send(message, seconds)),
    },
    executions: {
      start: (input) => call(() => world.interpreter.start(executionName(input), input)),
      answer: (token, outcome) => call(() => void world.interpreter.succeed(token, outcome)),
    },
    link: {
      shimBuild: "simulated",
      meet: (host) => dial(host, () => ["ssh-ed25519 AAAA"]),
      install: (host) => dial(host, () => true),
      call: async (host, method, params) =>
        schemas[method].result.parse(await dial(host, (machine) => machine.call(method, params))),
    },
    cloud: {
      settings,
      store: new CloudStore(access, settings.fleets),
      ec2: Object.fromEntries(
        ["image", "launch", "find", "list", "terminate", "lastWords"].map((method) => [method, ofEc2(method)]),
      ),
      catalogue: { version: "1", read: async () => CATALOGUE, refresh: async () => {} },
    },
  };
}
