// Step Functions: local mode's interpreter, with AWS's errors, rates and bill.
import { createHash } from "node:crypto";
import { ExecutionAlreadyExists, TaskTimedOut } from "@aws-sdk/client-sfn";
import { SECOND } from "../../../core/units.ts";
import { localDefinition } from "../../../local/plane.ts";
import { Interpreter } from "../../../local/states/interpreter.ts";
import { never } from "../time.ts";
import { HISTORY_EVENTS } from "./limits.ts";

/** Of a task that parks, and of any other state. */
const EVENTS = { task: 7, other: 2 };

/** A real task token is about 900 characters of base64 longer than the interpreter's, and so compresses badly. */
const TOKEN_PADDING = createHash("shake256", { outputLength: 675 }).digest("base64");

export class SimulatedStepFunctions {
  /** The names of the executions that have not ended. */
  running = new Set();
  #ended = new Set();
  #vanished = new Set();

  constructor(world) {
    this.world = world;
    this.interpreter = new Interpreter(localDefinition, {
      clock: world.time,
      invoke: (event) => this.#task(event.token ? { ...event, token: event.token + TOKEN_PADDING } : event),
      onEnd: (ending) => this.#end(ending),
    });
  }

  StartExecution({ name, input }) {
    if (this.#ended.has(name)) throw new ExecutionAlreadyExists({ message: name, $metadata: {} });
    if (!this.#vanished.has(name)) this.running.add(name);
    this.interpreter.start(name, JSON.parse(input));
  }

  SendTaskSuccess({ taskToken, output }) {
    if (!this.interpreter.succeed(taskToken.replace(TOKEN_PADDING, ""), JSON.parse(output)))
      throw new TaskTimedOut({ message: "Task Timed Out", $metadata: {} });
  }

  async #task(event) {
    const { faults, limits, lambda, time, chance } = this.world;
    const name = `${event.attemptId}-g${event.generation}`;
    // Somebody has stopped it in the console.
    if (faults.strikes("vanished execution")) this.running.delete(name) && this.#vanished.add(name);
    if (this.#vanished.has(name)) return never();
    // A transition that is throttled is late, and does not fail.
    while (!limits.admits("transitions")) await time.sleep(chance.between(1, SECOND));
    // The task, and the choice that follows it.
    limits.spend("transitions", 2);
    const invocation = async () => lambda.invoke("steps", (services) => services.handlers.runStep(services, event));
    return invocation().catch((error) => {
      this.world.onFailure(error);
      // Step Functions puts its own prefix on Lambda's refusal to run the function.
      if (error.isRefusalToRun) error.name = `Lambda.${error.name}`;
      throw error;
    });
  }

  #end({ name, states }) {
    const { limits, meter } = this.world;
    this.running.delete(name);
    this.#ended.add(name);
    for (const state of states) this.world.reached(`state: ${state}`);
    const tasks = states.filter((state) => localDefinition.States[state].Type === "Task").length;
    // AWS bills one more than there are states, and each task has been counted as two.
    limits.spend("transitions", states.length + 1 - 2 * tasks);
    meter.reach("history events", tasks * EVENTS.task + (states.length - tasks + 1) * EVENTS.other, HISTORY_EVENTS);
  }
}
