// What the handlers need from the world. `aws/services.ts` provides it on AWS, and `local/` on a laptop.
import * as z from "zod";
import type { Clock } from "../core/clock.ts";
import type { DialFault, Host } from "../core/host.ts";
import type { Method, Params, Result } from "../core/protocol.ts";
import type { ExecutionInput, Outcome } from "../core/state-machine.ts";
import type { HostStore } from "./store/hosts.ts";
import type { JobStore } from "./store/jobs.ts";

export interface Services {
  clock: Clock;
  log: Log;
  jobs: JobStore;
  hosts: HostStore;
  logs: LogStore;
  secrets: SecretStore;
  queues: Queues;
  executions: Executions;
  link: Link;
}

export type Log = Record<"info" | "warn" | "error", (message: string, fields: Record<string, unknown>) => void>;

/** Attempts' logs. Offsets are the shim's, so writing the same bytes twice changes nothing. */
export interface LogStore {
  write(attemptId: string, offset: number, frames: Buffer): Promise<void>;
  /** Some of what is stored from `offset` on. It may end inside a frame. */
  read(attemptId: string, offset: number): Promise<Buffer>;
}

export interface SecretStore {
  get(path: string): Promise<string | undefined>;
  put(path: string, value: string): Promise<void>;
  delete(path: string): Promise<void>;
}

export const dispatchMessage = z.object({ jobIds: z.array(z.string()) });
export const checkMessage = z.object({ hosts: z.array(z.string()) });

/** Messages are hints. Any may be lost or repeated, and the sweep sends each again. */
export interface Queues {
  dispatch(message: z.infer<typeof dispatchMessage>): Promise<void>;
  check(message: z.infer<typeof checkMessage>): Promise<void>;
}

export interface Executions {
  /** Starting one that exists does nothing. */
  start(input: ExecutionInput): Promise<void>;
  /** So does answering a token that is no longer waited on. */
  answer(token: string, outcome: Outcome): Promise<void>;
}

/** Each call throws `Unreachable` if the host fails it. Any other error is Berth's own. */
export interface Link {
  /** Identifies the shim that `install` installs. */
  shimBuild: string;
  call<M extends Method>(host: Host, method: M, params: Params<M>): Promise<Result<M>>;
  /** Logs in, sends nothing, and returns the key that each hop showed. */
  meet(host: Host): Promise<string[]>;
  install(host: Host): Promise<void>;
  uninstall(host: Host): Promise<void>;
}

export class Unreachable extends Error {
  override name = "Unreachable";
  readonly fault: DialFault;

  constructor(message: string, fault: DialFault = "network") {
    super(message);
    this.fault = fault;
  }
}
