// What one of Lambda's sandboxes has of the world. Each call takes time, and may be throttled, lose its reply, or be
// the sandbox's last.
import { schemas } from "../../core/protocol.ts";
import { executionName } from "../../core/state-machine.ts";
import { DAY, HOUR, SECOND } from "../../core/units.ts";
import { Unreachable } from "../../functions/services.ts";
import { CloudStore } from "../../functions/store/cloud.ts";
import { HostStore } from "../../functions/store/hosts.ts";
import { JobStore } from "../../functions/store/jobs.ts";
import { awsError, CATALOGUE } from "./ec2.ts";
import { never } from "./time.ts";

const EC2_CALLS = {
  launch: "RunInstances",
  find: "DescribeInstances",
  list: "DescribeInstances",
  terminate: "TerminateInstances",
  lastWords: "GetConsoleOutput",
};

/** What the logger and the metrics' format add to a line. */
const LINE_BYTES = 180;

export function servicesFor(world, sandbox) {
  const { table, ec2, settings, meter } = world;
  const clock = world.time.of(() => sandbox.isDead);

  /** With `isRetried`, as by the SDK, a call whose reply is lost is made a second time. */
  async function call(api, work, { isRetried = true, throttle = "ThrottlingException", way = "call" } = {}) {
    if (world.strikes("crash")) await sandbox.die("Runtime.ExitError");
    await world.pass(way, clock);
    if (world.strikes("throttling")) throw awsError(throttle);
    if (api) meter.call(api);
    const result = await work();
    if (sandbox.isDead) await never();
    if (world.strikes("crash")) await sandbox.die("Runtime.ExitError");
    await world.pass("reply", clock);
    if (!world.strikes("lost reply")) return result;
    await clock.sleep(8 * SECOND);
    if (isRetried) return call(api, work, { isRetried: false, throttle, way });
    throw awsError("TimeoutError");
  }

  async function link(host, work) {
    world.lambda.requireActiveLink();
    await world.pass("login");
    const machine = world.machines.get(host.ssh.hops[0].hostname);
    const result = machine?.isReachable ? await work(machine) : await world.time.sleep(10 * SECOND);
    if (result === undefined) throw new Unreachable("did not answer");
    return result;
  }
  const dial = (host, work) => call(undefined, () => world.lambda.metered("link", link(host, work)));

  const ofEc2 = ([method, api]) => [
    method,
    (input) =>
      call(api, () => ec2[method](input), {
        isRetried: method !== "launch",
        throttle: "RequestLimitExceeded",
        way: "ec2",
      }),
  ];
  const access = { client: { send: ({ input }) => call("DynamoDB", () => table.serve(input)) }, name: "table", clock };
  const note = (message, fields) => {
    meter.use("log bytes", LINE_BYTES + JSON.stringify(fields).length);
    world.note(message, fields);
  };

  return {
    clock,
    log: { info: note, warn: note, error: note },
    measure(metric, _, dimensions) {
      const hour = JSON.stringify([metric, dimensions, Math.floor(clock.now() / HOUR)]);
      meter.use("log bytes", LINE_BYTES);
      if (!world.metricHours.has(hour)) meter.use("metric hours");
      world.metricHours.add(hour);
    },
    jobs: new JobStore(access),
    hosts: new HostStore(access),
    logs: { form: async () => ({ url: "", fields: {} }) },
    retention: { ms: 90 * DAY },
    secrets: { put: () => call("PutParameter", () => {}), delete: () => call("DeleteParameter", () => {}) },
    registryLogin: async () => undefined,
    queues: {
      dispatch: (message) => call("SendMessage, FIFO", () => world.dispatchQueue.send(message)),
      check: (message, seconds) => call("SendMessage", () => world.checkQueue.send(message, seconds)),
    },
    executions: {
      start: (input) => call("StartExecution", () => world.interpreter.start(executionName(input), input)),
      answer: (token, outcome) => call("SendTaskSuccess", () => void world.interpreter.succeed(token, outcome)),
    },
    link: {
      shimBuild: "simulated",
      meet: (host) => dial(host, () => ["ssh-ed25519 AAAA"]),
      install: (host) => dial(host, (machine) => Object.assign(machine, { doorbellToken: host.ssh.doorbellToken })),
      call: async (host, method, params) =>
        schemas[method].result.parse(
          JSON.parse(JSON.stringify(await dial(host, (machine) => machine.call(method, params)))),
        ),
    },
    cloud: {
      settings,
      store: new CloudStore(access, settings.fleets),
      ec2: {
        image: async () => ec2.image(),
        launchSettings: async () => ec2.launchSettings(),
        ...Object.fromEntries(Object.entries(EC2_CALLS).map(ofEc2)),
      },
      catalogue: { version: "1", read: async () => CATALOGUE, refresh: async () => {} },
    },
  };
}
