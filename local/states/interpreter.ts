// Step Functions for local mode. Executions live in memory: after a restart the sweep adopts their attempts.
import { randomUUID } from "node:crypto";
import { type Clock, settlesWithin } from "../../core/clock.ts";
import { SECOND } from "../../core/units.ts";
import { type Definition, definition, fill, matches, StatesError, select, type Task, withResult } from "./language.ts";

export interface Ending {
  name: string;
  /** Every state that was entered, in order. */
  states: string[];
  error?: string;
}

export interface InterpreterOptions {
  clock: Clock;
  invoke(payload: unknown): Promise<unknown>;
  onEnd(ending: Ending): void;
}

/** AWS remembers a name for 90 days. Here it only has to outlast a repeated message. */
const NAMES_KEPT = 10_000;

export class Interpreter {
  readonly #definition: Definition;
  readonly #options: InterpreterOptions;
  readonly #names = new Set<string>();
  readonly #parked = new Map<string, (output: unknown) => void>();

  constructor(source: unknown, options: InterpreterOptions) {
    this.#definition = definition.parse(source);
    this.#options = options;
  }

  /** Does nothing if the name has been used. */
  start(name: string, input: object): void {
    if (this.#names.has(name)) return;
    this.#names.add(name);
    for (const oldest of this.#names) {
      if (this.#names.size <= NAMES_KEPT) break;
      this.#names.delete(oldest);
    }
    const states: string[] = [];
    this.#execute(input, states).then(
      () => this.#options.onEnd({ name, states }),
      (error) => this.#options.onEnd({ name, states, error: error.name }),
    );
  }

  /** False if no task waits on the token. */
  succeed(token: string, output: unknown): boolean {
    this.#parked.get(token)?.(structuredClone(output));
    return this.#parked.delete(token);
  }

  async #execute(input: object, visited: string[]): Promise<void> {
    let data = input;
    for (let name = this.#definition.StartAt; ; ) {
      const state = this.#definition.States[name];
      if (!state) throw new StatesError("States.Runtime", `There is no state ${name}.`);
      visited.push(name);
      switch (state.Type) {
        case "Task":
          [name, data] = await this.#task(state, data);
          break;
        case "Choice":
          name =
            state.Choices.find(
              (rule) =>
                select(rule.Variable, data) === ("StringEquals" in rule ? rule.StringEquals : rule.NumericEquals),
            )?.Next ?? state.Default;
          break;
        case "Wait":
          await this.#options.clock.sleep(Number(select(state.SecondsPath, data)) * SECOND);
          name = state.Next;
          break;
        case "Succeed":
          return;
        case "Fail":
          throw new StatesError(state.Error, state.Cause);
      }
    }
  }

  async #task(task: Task, data: object): Promise<[next: string, data: object]> {
    const retries = new Map<object, number>();
    for (;;) {
      try {
        const result = await this.#invoke(task, data);
        return [
          task.Next,
          withResult(data, task.ResultPath, task.ResultSelector ? fill(task.ResultSelector, result) : result),
        ];
      } catch (thrown) {
        const error = thrown instanceof Error ? thrown : new Error(String(thrown));
        const retrier = task.Retry.find(({ ErrorEquals }) => matches(ErrorEquals, error));
        const used = (retrier && retries.get(retrier)) ?? 0;
        if (retrier && used < retrier.MaxAttempts) {
          retries.set(retrier, used + 1);
          const seconds = Math.min(retrier.IntervalSeconds * retrier.BackoffRate ** used, retrier.MaxDelaySeconds);
          await this.#options.clock.sleep(seconds * SECOND * (retrier.JitterStrategy === "FULL" ? Math.random() : 1));
          continue;
        }
        const catcher = task.Catch.find(({ ErrorEquals }) => matches(ErrorEquals, error));
        if (!catcher) throw error;
        return [catcher.Next, withResult(data, catcher.ResultPath, { Error: error.name, Cause: error.message })];
      }
    }
  }

  async #invoke({ Resource, Parameters, TimeoutSeconds }: Task, data: object): Promise<unknown> {
    const token = randomUUID();
    const parks = Resource.endsWith(".waitForTaskToken");
    const payload = fill(Parameters.Payload, data, parks ? { Task: { Token: token } } : {});
    const result = new Promise((resolve, reject) => {
      if (parks) this.#parked.set(token, resolve);
      this.#options.invoke(payload).then((returned) => parks || resolve({ Payload: returned }), reject);
    });
    const inTime = await settlesWithin(this.#options.clock, TimeoutSeconds * SECOND, result);
    this.#parked.delete(token);
    if (!inTime) throw new StatesError("States.Timeout", `No answer came in ${TimeoutSeconds} s.`);
    return result;
  }
}
