// One run: from its seed, a workload and a mix of faults; then calm, in which everything must end.
import { cloudSettings } from "../../core/cloud/fleet.ts";
import { GiB, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { dispatch } from "../../functions/dispatch/dispatch.ts";
import { onEc2Event } from "../../functions/events/events.ts";
import { health } from "../../functions/health/health.ts";
import { runStep } from "../../functions/steps/steps.ts";
import { localDefinition } from "../../local/plane.ts";
import { Interpreter } from "../../local/states/interpreter.ts";
import { Audit } from "./audit.ts";
import { Chance } from "./chance.ts";
import { SimulatedEc2 } from "./ec2.ts";
import { invoke } from "./lambda.ts";
import { Machine, withFewerLooks } from "./machine.ts";
import { SimulatedQueue } from "./queue.ts";
import { SimulatedTable } from "./table.ts";
import { never, START, VirtualTime } from "./time.ts";
import { addOwnHost, runUsers } from "./users.ts";

/** How likely each fault is at each chance that it has, in a run that has it at all. */
const RATES = {
  crash: 0.004,
  "lost reply": 0.01,
  throttling: 0.005,
  "lagging index": 0.2,
  "duplicate message": 0.1,
  "late message": 0.1,
  "overlapping pass": 0.5,
  "lost event": 0.5,
  "lost doorbell": 0.5,
  "vanished execution": 0.05,
  "shim crash": 0.02,
  shortage: 0.3,
  "lagging read": 0.4,
  "failed boot": 0.1,
  // For each machine, every half minute.
  partition: 0.04,
  reboot: 0.03,
  termination: 0.02,
  "spot reclaim": 0.06,
};

const STORM_MS = 10 * MINUTE;

/** An execution that vanishes while it is parked on a running job is not missed for six hours. */
const DEADLINE_MS = 8 * HOUR;

export class World {
  time = new VirtualTime();
  table = new SimulatedTable(this);
  ec2 = new SimulatedEc2(this);
  audit = new Audit(this);
  /** By address. */
  machines = new Map();
  dispatchQueue = new SimulatedQueue(this, "dispatch", dispatch, { isFifo: true });
  checkQueue = new SimulatedQueue(this, "health", health, { isFifo: false });
  /** How often each fault has struck. */
  struck = new Map();
  #ringing = new Set();
  #vanished = new Set();

  /** `without` takes one safeguard away, to show that the run would notice. */
  constructor(seed, { without, trace } = {}) {
    const chance = new Chance(seed);
    Object.assign(this, { chance, without, trace });
    // A run with only some kinds of fault gets further than one with all.
    this.rates = Object.fromEntries(
      Object.entries(RATES).map(([fault, rate]) => [fault, rate * chance.pick([0, 0, 1, 1, 3])]),
    );
    const fleet = { name: "cloud", nodes: `0..${chance.between(1, 4)}`, idle_duration: chance.pick([0, "1m", "3m"]) };
    this.settings = cloudSettings.parse({
      deployment: "ours",
      subnetIds: [],
      securityGroupId: "sg",
      maxInstances: 10,
      images: {},
      fleets: [fleet],
    });
    this.interpreter = new Interpreter(localDefinition, {
      clock: this.time,
      invoke: (event) => this.#step(event),
      onEnd() {},
    });
  }

  async run() {
    const undo = [this.chance.takeOver(), withFewerLooks()];
    let isSettled = false;
    if (this.chance.happens(0.4)) addOwnHost(this, new Machine(this, "own-0", { cpus: 2, memoryBytes: 16 * GiB }));
    void this.#every(MINUTE, () => invoke(this, "health", (services) => health(services, {})).catch(this.onFailure));
    void this.#every(30 * SECOND, () => this.#batter());
    void runUsers(this).then(async () => {
      const isQuiet = () =>
        this.table.records("job").every(({ verdict }) => verdict) &&
        this.ec2.alive.length + this.audit.leftovers().length === 0;
      const hasContainers = () =>
        [...this.machines.values()].some(({ isOff, engine }) => !isOff && engine.containers.size > 0);
      while (this.#isStormy || !isQuiet() || hasContainers()) await this.time.sleep(MINUTE);
      isSettled = true;
    });
    await this.time
      .runUntil(() => isSettled || this.time.now() > START + DEADLINE_MS)
      .finally(() => undo.map((one) => one()));
    this.audit.conclude();
    return this;
  }

  strikes(fault) {
    const isStruck = this.#isStormy && this.chance.happens(this.rates[fault]);
    if (isStruck) this.struck.set(fault, (this.struck.get(fault) ?? 0) + 1);
    if (isStruck) this.note(`fault: ${fault}`);
    return isStruck;
  }

  note(message, fields = "") {
    this.trace?.(`${((this.time.now() - START) / SECOND).toFixed(3)} ${message} ${JSON.stringify(fields)}`);
  }

  /** An error that no fault explains is a bug, even if the next sweep makes it good. */
  onFailure = (error) => {
    const isInjected =
      /^(Runtime\.ExitError|Sandbox\.Timedout|TimeoutError|ThrottlingException|RequestLimitExceeded|Unreachable)$/.test(
        error.name,
      );
    if (!isInjected) this.audit.violations.push({ kind: "stuck", what: error.stack });
    this.note("function failed", error.name);
  };

  /** An EC2 event. */
  tell(detail) {
    if (this.strikes("lost event")) return;
    void this.time
      .sleep(SECOND)
      .then(() => invoke(this, "events", (services) => onEc2Event(services, { detail })).catch(this.onFailure));
  }

  async ring(machine) {
    if (this.#ringing.has(machine)) return;
    this.#ringing.add(machine);
    await this.time.sleep(500);
    this.#ringing.delete(machine);
    if (machine.isReachable && !this.strikes("lost doorbell")) this.checkQueue.send({ hosts: [machine.name] });
  }

  get #isStormy() {
    return this.time.now() < START + STORM_MS;
  }

  #step(event) {
    const execution = `${event.attemptId} ${event.generation}`;
    if (this.strikes("vanished execution")) this.#vanished.add(execution);
    if (this.#vanished.has(execution)) return never();
    return invoke(this, "steps", (services) => runStep(services, event)).catch(
      (error) => this.onFailure(error) ?? Promise.reject(error),
    );
  }

  #batter() {
    for (const [address, machine] of this.machines) {
      const instance = this.ec2.alive.find(({ id }) => id === address);
      const cut = (seconds) =>
        Object.assign(machine, { cutUntil: Math.max(machine.cutUntil, this.time.now() + seconds * SECOND) });
      const strikes = (fault) => !machine.isOff && this.strikes(fault) && machine.faults.add(fault);
      if (strikes("partition")) cut(this.chance.between(5, 420));
      if (strikes("reboot")) cut(this.chance.between(20, 60)).reboot();
      if (instance && strikes("termination")) this.ec2.end(instance, "Client.UserInitiatedShutdown");
      if (instance?.request.spot && strikes("spot reclaim")) void this.ec2.reclaim(instance);
    }
  }

  async #every(ms, work) {
    for (await this.time.sleep(this.chance.between(0, ms)); ; await this.time.sleep(ms)) void work();
  }
}
