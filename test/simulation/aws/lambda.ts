// Lambda. A sandbox serves one invocation at a time, and keeps its memory for the next unless it dies. All functions
// share the account's concurrency.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { timeouts } from "../../../infra/function-limits.ts";
import { never } from "../time.ts";
import { awsError, throttle } from "./errors.ts";
import { servicesFor } from "./services.ts";

/** What Lambda itself logs for each invocation. */
const PLATFORM_LOG_BYTES = 300;

/** An event whose function fails comes again after these pauses. */
const EVENT_RETRIES_MS = [1 * MINUTE, 2 * MINUTE];
const LONGEST_THROTTLE_PAUSE_MS = 5 * MINUTE;

export class SimulatedLambda {
  /** By function, the most recently used last. */
  #warm = new Map();
  #running = 0;
  #linkActiveAt;

  constructor(world) {
    this.world = world;
  }

  /** Runs a function that has the stack's services. An error with `isRefusalToRun` says that it never began. */
  async invoke(name, handler) {
    const { time, chance, faults, oldFunctions } = this.world;
    const isOld = oldFunctions.takesInvocation();
    const pool = isOld ? `old ${name}` : name;
    const warm = this.#warm.get(pool) ?? [];
    this.#warm.set(pool, warm);
    const run = () => {
      const index = faults.strikes("another sandbox") ? chance.between(0, warm.length) : -1;
      const sandbox = warm.splice(index, 1)[0] ?? this.#coldStart(isOld);
      const over = new AbortController();
      const execution = new Promise((resolve, reject) => {
        sandbox.onDeath = reject;
        void time
          .sleep(timeouts[name] * SECOND, over.signal)
          .then(() => over.signal.aborted || sandbox.die("Sandbox.Timedout"));
        this.world
          .pass("invocation")
          .then(() => handler(sandbox.services))
          .then(resolve, reject);
      });
      return execution.finally(() => {
        over.abort("over");
        if (!sandbox.isDead) warm.push(sandbox);
      });
    };
    if (!this.#hasRoom()) throw Object.assign(throttle("Lambda"), { isRefusalToRun: true });
    return this.#metered(name, run);
  }

  /** Runs a function that needs no services. */
  execute(name, run) {
    if (!this.#hasRoom()) throw throttle("Lambda");
    return this.#metered(name, run);
  }

  /** As EventBridge invokes a function: Lambda keeps the event until it has room, and repeats one that fails. */
  async deliverEvent(name, handler) {
    const { time, onFailure } = this.world;
    for (let [failures, throttles] = [0, 0]; failures <= EVENT_RETRIES_MS.length; ) {
      const error = await this.invoke(name, handler).then(
        () => undefined,
        (thrown) => thrown,
      );
      if (!error) return;
      onFailure(error);
      if (error.isRefusalToRun) await time.sleep(Math.min(SECOND * 2 ** throttles++, LONGEST_THROTTLE_PAUSE_MS));
      else await time.sleep(EVENT_RETRIES_MS[failures++] ?? 0);
    }
  }

  /**
   * A run may begin with a `link` that has been idle for 14 days. Its first call then has Lambda wake it, and all
   * calls fail until it is awake, which can take longer than an instance has to boot.
   */
  requireActiveLink() {
    const { time, chance, faults } = this.world;
    if (this.#linkActiveAt === undefined) {
      const ms = faults.strikes("inactive link") ? chance.between(MINUTE, 14 * MINUTE) : 0;
      if (ms > 0) faults.excuse(ms);
      this.#linkActiveAt = time.now() + ms;
    }
    if (time.now() < this.#linkActiveAt) throw awsError("ResourceNotReadyException", 502);
  }

  #hasRoom() {
    const { limits, faults } = this.world;
    if (faults.outageOf("Lambda")) return false;
    if (this.#running < limits.lambdaConcurrency) return true;
    limits.refused("Lambda executions");
    return false;
  }

  #metered(name, run) {
    const { meter, time, limits } = this.world;
    const began = time.now();
    meter.use("calls");
    meter.use("invocations");
    meter.use("log bytes", PLATFORM_LOG_BYTES);
    meter.reach("Lambda executions", ++this.#running, limits.lambdaConcurrency);
    return run().finally(() => {
      const seconds = (time.now() - began) / SECOND;
      this.#running--;
      meter.use("function seconds", seconds);
      meter.reach(`seconds of ${name}`, seconds, timeouts[name]);
    });
  }

  #coldStart(isOld) {
    const sandbox = {
      isDead: false,
      clock: this.world.time.of(() => sandbox.isDead),
      die(cause) {
        sandbox.isDead = true;
        sandbox.onDeath(awsError(cause));
        return never();
      },
    };
    const services = servicesFor(this.world, sandbox);
    return Object.assign(sandbox, { services: isOld ? this.world.oldFunctions.servicesFrom(services) : services });
  }
}
