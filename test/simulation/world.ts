// A stack and its hosts, on a virtual clock. The handlers, the store, the state machine and the shim are the real ones.
import { rmSync } from "node:fs";
import { cloudSettings } from "../../core/cloud/fleet.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { createApi } from "../../functions/api/api.ts";
import { dispatch } from "../../functions/dispatch/dispatch.ts";
import { onEc2Event } from "../../functions/events/events.ts";
import { health } from "../../functions/health/health.ts";
import { runStep } from "../../functions/steps/steps.ts";
import { consumers } from "../../infra/parts.ts";
import { localDefinition } from "../../local/plane.ts";
import { Interpreter } from "../../local/states/interpreter.ts";
import { Audit } from "./audit.ts";
import { Chance } from "./chance.ts";
import { SimulatedEc2 } from "./ec2.ts";
import { SimulatedLambda } from "./lambda.ts";
import { LOGS, withFewerLooks } from "./machine.ts";
import { Meter } from "./meter.ts";
import { SimulatedQueue } from "./queue.ts";
import { SimulatedTable } from "./table.ts";
import { never, START, VirtualTime } from "./time.ts";

/** The least and the most that each takes, in milliseconds. They are assumed, not measured. */
export const LATENCIES = {
  call: [4, 12],
  reply: [1, 6],
  ec2: [250, 1000],
  invocation: [10, 30],
  login: [100, 400],
  upload: [50, 150],
  index: [20, 20],
  disk: [1, 20],
  engine: [50, 250],
  pull: [0, 20 * SECOND],
};

/** Of a task that parks, and of any other state. */
const HISTORY_EVENTS = { task: 7, other: 2 };

export class World {
  time = new VirtualTime();
  meter = new Meter(this.time);
  lambda = new SimulatedLambda(this);
  table = new SimulatedTable(this);
  ec2 = new SimulatedEc2(this);
  audit = new Audit(this);
  /** By address. */
  machines = new Map();
  dispatchQueue = new SimulatedQueue(this, "dispatch", dispatch, consumers.dispatch);
  checkQueue = new SimulatedQueue(this, "health", health, consumers.health);
  metricHours = new Set();
  /** How likely each fault is at each chance that it has, and how often it has struck. */
  rates = {};
  struck = new Map();
  #vanished = new Set();

  /** `without` takes one safeguard away, to show that a run would notice. */
  constructor(seed, { without, trace, latencies } = {}) {
    Object.assign(this, { chance: new Chance(seed), without, trace, latencies: { ...LATENCIES, ...latencies } });
    this.interpreter = new Interpreter(localDefinition, {
      clock: this.time,
      invoke: (event) => this.#step(event),
      onEnd: (ending) => this.#meterExecution(ending),
    });
  }

  /** Deploys a stack with one fleet, and runs until `story` is over. Returns what that does, or nothing if it is late. */
  async run(fleet, story, deadlineMs = 8 * HOUR) {
    const undo = [this.chance.takeOver(), withFewerLooks(), () => rmSync(LOGS, { recursive: true, force: true })];
    const stack = { deployment: "ours", subnetIds: [], securityGroupId: "sg", maxInstances: 1000, images: {} };
    this.settings = cloudSettings.parse({ ...stack, fleets: [{ name: "cloud", ...fleet }] });
    void this.every(MINUTE, () => this.sweep());
    let told;
    const telling = story(this).finally(() => {
      told = telling;
    });
    await this.time
      .runUntil(() => told || this.time.now() > START + deadlineMs)
      .finally(() => undo.map((one) => one()));
    this.audit.conclude();
    return told;
  }

  pass(what, clock = this.time) {
    return clock.sleep(this.chance.between(...this.latencies[what]));
  }

  async every(ms, work) {
    for (await this.time.sleep(this.chance.between(0, ms)); ; await this.time.sleep(ms)) void work();
  }

  async until(holds, everyMs = SECOND) {
    while (!holds()) await this.time.sleep(everyMs);
  }

  strikes(fault) {
    if (!this.chance.happens(this.rates[fault])) return false;
    this.struck.set(fault, (this.struck.get(fault) ?? 0) + 1);
    this.note(`fault: ${fault}`);
    return true;
  }

  note(message, fields = "") {
    this.trace?.(`${((this.time.now() - START) / SECOND).toFixed(3)} ${message} ${JSON.stringify(fields)}`);
  }

  /** An error that no fault explains is a bug, even if the next sweep makes it good. */
  onFailure = (error) => {
    const injected =
      /^(Runtime\.ExitError|Sandbox\.Timedout|TimeoutError|ThrottlingException|RequestLimitExceeded|Unreachable|LinkUnavailable)$/;
    if (!injected.test(error.name)) this.audit.violations.push({ kind: "stuck", what: error.stack });
    this.note("function failed", error.name);
  };

  sweep() {
    return this.lambda.invoke("health", (services) => health(services, {})).catch(this.onFailure);
  }

  /** An EC2 event. */
  async tell(detail) {
    if (this.strikes("lost event")) return;
    await this.time.sleep(SECOND);
    await this.lambda.invoke("events", (services) => onEc2Event(services, { detail })).catch(this.onFailure);
  }

  /** Nothing, if the function fails. */
  request(method, path, body, headers = {}) {
    const text = JSON.stringify(body);
    const serve = (services) => {
      services.api ??= createApi(services, () => ({ name: "user", isAdmin: false }));
      return services.api.request(path, {
        method,
        body: text,
        headers: { ...headers, "content-length": String(text?.length ?? 0) },
      });
    };
    this.meter.use("API requests");
    return this.lambda.invoke("api", serve).catch(this.onFailure);
  }

  async ring({ name, isReachable, doorbellToken }) {
    if (!isReachable || this.strikes("lost doorbell")) return;
    this.meter.use("doorbells");
    await this.request("POST", `/v1/doorbell/${name}`, undefined, { authorization: `Bearer ${doorbellToken}` });
  }

  #step(event) {
    const execution = `${event.attemptId} ${event.generation}`;
    if (this.strikes("vanished execution")) this.#vanished.add(execution);
    if (this.#vanished.has(execution)) return never();
    // The task, and the choice that follows it.
    this.meter.use("transitions", 2);
    return this.lambda
      .invoke("steps", (services) => runStep(services, event))
      .catch((error) => this.onFailure(error) ?? Promise.reject(error));
  }

  #meterExecution({ states }) {
    const tasks = states.filter((name) => localDefinition.States[name].Type === "Task").length;
    // AWS bills one more than there are states, and each task has been counted as two.
    this.meter.use("transitions", states.length + 1 - 2 * tasks);
    this.meter.reach(
      "history events",
      tasks * HISTORY_EVENTS.task + (states.length - tasks + 1) * HISTORY_EVENTS.other,
    );
  }
}
