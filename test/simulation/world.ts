// A stack and its hosts, on a virtual clock. The handlers, the store, the state machine and the shim are the real ones.
import { rmSync } from "node:fs";
import { cloudSettings } from "../../core/capacity/fleet.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { consumers } from "../../infra/function-limits.ts";
import { Audit } from "./audit/audit.ts";
import { SimulatedBucket } from "./aws/bucket.ts";
import { OldFunctions } from "./aws/deploy.ts";
import { SimulatedEc2 } from "./aws/ec2.ts";
import { SimulatedLambda } from "./aws/lambda.ts";
import { Limits } from "./aws/limits.ts";
import { Outside } from "./aws/outside.ts";
import { SimulatedParameters } from "./aws/parameters.ts";
import { SimulatedQueue } from "./aws/queue.ts";
import { SimulatedStepFunctions } from "./aws/step-functions.ts";
import { SimulatedTable } from "./aws/table.ts";
import { Chance } from "./chance.ts";
import { Meter } from "./cost/meter.ts";
import { Faults } from "./faults.ts";
import { withFewerLooks } from "./hosts/machine.ts";
import { LOGS } from "./hosts/state-folder.ts";
import { START, VirtualTime } from "./time.ts";

/** The least and the most that each takes, in milliseconds. They are assumed, not measured. */
export const LATENCIES = {
  call: [4, 12],
  reply: [1, 6],
  s3: [15, 45],
  ec2: [250, 1000],
  invocation: [10, 30],
  login: [100, 400],
  upload: [50, 150],
  index: [20, 20],
  disk: [1, 20],
  engine: [50, 250],
  pull: [0, 20 * SECOND],
};

/** The product's own errors that a fault can explain. */
const EXPECTED_ERRORS = ["Unreachable", "LinkUnavailable", "ServiceBusy"];

export class World {
  time = new VirtualTime();
  meter = new Meter();
  faults = new Faults(this);
  lambda = new SimulatedLambda(this);
  table = new SimulatedTable(this);
  bucket = new SimulatedBucket(this);
  parameters = new SimulatedParameters(this);
  stepFunctions = new SimulatedStepFunctions(this);
  ec2 = new SimulatedEc2(this);
  outside = new Outside(this);
  oldFunctions = new OldFunctions(this);
  queues = {
    dispatch: new SimulatedQueue(this, "dispatch", consumers.dispatch),
    check: new SimulatedQueue(this, "health", consumers.health),
    notices: new SimulatedQueue(this, "notices", consumers.notices),
  };
  audit = new Audit(this);
  /** By address. */
  machines = new Map();
  /** What users have asked for, as users/jobs.ts describes it. A job's index is in its variable JOB. */
  jobs = [];
  /** The arrays, as users/arrays.ts describes them. An array's number is in its variable ARRAY. Its children join `jobs`. */
  arrays = [];
  /** Jobs that depend on each other, as users/graphs.ts describes them. Their nodes join `jobs` and `arrays`. */
  runs = [];
  /** As users/schedules.ts describes them. */
  schedules = [];
  /** The rare things that this run has done: see branches.ts. */
  branches = new Set();
  metricHours = new Set();
  /** It scales both a page of a shim's reports, and the largest answer to a sync that Lambda passes on. */
  syncScale = 1;

  /** `without` takes one safeguard away, to show that a run would notice. */
  constructor(seed, { without, trace, latencies, account, endsAtViolation = false } = {}) {
    Object.assign(this, { without, trace, endsAtViolation, latencies: { ...LATENCIES, ...latencies } });
    this.chance = new Chance(seed);
    this.limits = new Limits(this, account);
  }

  /**
   * Deploys a stack, and runs until `story` is over. Returns what that does, or nothing if it is late. `cloud` is the
   * stack's one EC2 fleet, if it has one: `min` and `max` instances, `idleSeconds`, and perhaps its `types` and `market`.
   */
  async run(cloud, story, deadlineMs = 8 * HOUR) {
    const removeLogs = () => rmSync(LOGS, { recursive: true, force: true });
    const undo = [this.chance.takeOver(), withFewerLooks(), this.#takeOverConsole(), removeLogs];
    this.deploy(cloud);
    void this.every(MINUTE, () => this.sweep());
    void this.audit.keepWatch();
    let told;
    const telling = story(this).finally(() => {
      told = telling;
    });
    // Its failure is thrown below, once the clock has stopped.
    telling.catch(() => {});
    const isCutShort = () => this.endsAtViolation && this.audit.violations.length > 0;
    await this.time
      .runUntil(() => told || isCutShort() || this.time.now() > START + deadlineMs)
      .finally(() => undo.map((one) => one()));
    if (!isCutShort()) this.audit.conclude();
    return told;
  }

  /** The same, for a story that makes its own assertions. It throws if the story never gets to its end. */
  async runWhole(cloud, story) {
    if (!(await this.run(cloud, () => story().then(() => true)))) throw new Error("The story never ended.");
  }

  /** The shim prints what it could not do, which here is by design. Returns the function that gives the console back. */
  #takeOverConsole() {
    const { error } = console;
    console.error = (...words) => {
      this.audit.sawText("a shim's log", words.join(" "));
      this.note("shim:", words.join(" "));
    };
    return () => Object.assign(console, { error });
  }

  /** A later call changes the fleet, as `cdk deploy` does. */
  deploy(cloud) {
    this.cloud = cloud && { min: 0, idleSeconds: 300, ...cloud };
    const { min, max, idleSeconds, types, market } = this.cloud ?? {};
    const fleet = {
      name: "cloud",
      nodes: `${min}..${max}`,
      idle_duration: idleSeconds,
      instance_types: types,
      spot_policy: market,
    };
    const stack = { deployment: "ours", subnetIds: [], securityGroupId: "sg", maxInstances: 1000, images: {} };
    const { fleets, ...settings } = cloudSettings.parse({ ...stack, fleets: cloud ? [fleet] : [] });
    this.settings ??= { ...settings, fleets: [] };
    this.settings.fleets.splice(0, 1, ...fleets);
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

  /** Waits until every job has ended, and then until nothing is left, or should have been gone for long. */
  async settle() {
    const { audit } = this;
    const unfinished = () => audit.unfinished.size + audit.arrays.unfinished.length + audit.graphs.unfinished.length;
    await this.until(() => unfinished() === 0, 10 * SECOND);
    this.note("every job has ended, so the fleet is set to keep no instance");
    if (this.cloud) this.deploy({ ...this.cloud, min: 0 });
    // The tries of a notice take two hours.
    const giveUpAt = this.time.now() + (this.runs.some(({ receiver }) => receiver) ? 3 : 1) * HOUR;
    const isSettled = () => audit.leftovers().length === 0 && audit.readers.every(({ isFinished }) => isFinished);
    await this.until(() => isSettled() || this.time.now() > giveUpAt, MINUTE);
  }

  reached(branch) {
    this.branches.add(branch);
  }

  note(message, detail = "") {
    this.trace?.(`${((this.time.now() - START) / SECOND).toFixed(3)} ${message} ${detail}`);
  }

  /** An error that no fault explains is a bug, even if the next sweep makes it good. */
  onFailure = (error) => {
    const isExplained = error.isSimulated ? error.name !== "ValidationException" : EXPECTED_ERRORS.includes(error.name);
    if (!isExplained) this.audit.fail("stuck", error.stack ?? String(error));
    this.note("function failed", error.name);
  };

  sweep() {
    return this.lambda.deliverEvent("health", (services) => services.handlers.health(services, {}));
  }

  /** An EC2 event. */
  async announce(detail) {
    if (this.faults.strikes("lost event")) return;
    const event = { time: new Date(this.time.now()).toISOString(), detail };
    await this.time.sleep(SECOND);
    await this.lambda.deliverEvent("events", (services) => services.handlers.onEc2Event(services, event));
  }

  /** One request through API Gateway, which answers 503 if the function does not answer. */
  request(path, { method = "GET", body, headers } = {}) {
    const serve = (services) => {
      services.api ??= services.handlers.createApi(services, ({ req }) => ({
        name: req.header("x-caller") ?? "user",
        isAdmin: true,
      }));
      const length = { "content-length": String(body?.length ?? 0) };
      return services.api.request(path, { method, body, headers: { ...headers, ...length } });
    };
    this.meter.use("API requests");
    return this.lambda.invoke("api", serve).catch((error) => this.onFailure(error) ?? { ok: false, status: 503 });
  }

  /** A ring that is lost seems to the host to have worked. */
  async ring({ isReachable, doorbell }, isHeartbeat) {
    if (!isReachable || !this.limits.admits("doorbells")) throw new Error("The doorbell did not answer.");
    if (this.faults.strikes("lost doorbell")) return;
    this.limits.spend("doorbells");
    const headers = { authorization: `Bearer ${doorbell.token}` };
    const path = new URL(doorbell.url).pathname + (isHeartbeat ? "?heartbeat=true" : "");
    const { ok } = await this.request(path, { method: "POST", headers });
    if (!ok) throw new Error("The doorbell refused the ring.");
  }
}
