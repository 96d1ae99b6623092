// Lambda. A sandbox serves one invocation at a time, and keeps its memory for the next unless it dies.
import { MINUTE, SECOND } from "../../core/units.ts";
import { asLinkError } from "../../functions/aws/invoke-link.ts";
import { timeouts } from "../../infra/parts.ts";
import { awsError } from "./ec2.ts";
import { servicesFor } from "./services.ts";
import { never } from "./time.ts";

/** What Lambda itself logs for each invocation. */
const PLATFORM_LOG_BYTES = 300;

export class SimulatedLambda {
  /** By function, the most recently used last. */
  #warm = new Map();
  #running = 0;
  #linkActiveAt;

  constructor(world) {
    this.world = world;
  }

  invoke(name, handler) {
    const { time, chance } = this.world;
    const warm = this.#warm.get(name) ?? [];
    this.#warm.set(name, warm);
    const index = this.world.strikes("another sandbox") ? chance.between(0, warm.length) : -1;
    const sandbox = warm.splice(index, 1)[0] ?? this.#coldStart();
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
    return this.metered(name, execution).finally(() => {
      over.abort();
      if (!sandbox.isDead) warm.push(sandbox);
    });
  }

  /**
   * A run may begin with a `link` that has been idle for 14 days. Its first call then has Lambda wake it, and all
   * calls fail until it is awake, which can take longer than an instance has to boot.
   */
  requireActiveLink() {
    const { time, chance, without } = this.world;
    this.#linkActiveAt ??= this.world.strikes("inactive link") ? time.now() + chance.between(MINUTE, 14 * MINUTE) : 0;
    if (time.now() >= this.#linkActiveAt) return;
    const error = awsError("ResourceNotReadyException");
    throw without === "link errors" ? error : asLinkError(error);
  }

  metered(name, execution) {
    const { meter, time } = this.world;
    const began = time.now();
    meter.call("invocations");
    meter.use("log bytes", PLATFORM_LOG_BYTES);
    meter.reach("Lambda executions", ++this.#running);
    return execution.finally(() => {
      const seconds = (time.now() - began) / SECOND;
      this.#running--;
      meter.use("function seconds", seconds);
      meter.reach(`seconds of ${name}`, seconds, timeouts[name]);
    });
  }

  #coldStart() {
    const sandbox = {
      isDead: false,
      die(cause) {
        sandbox.isDead = true;
        sandbox.onDeath(awsError(cause));
        return never();
      },
    };
    return Object.assign(sandbox, { services: servicesFor(this.world, sandbox) });
  }
}
