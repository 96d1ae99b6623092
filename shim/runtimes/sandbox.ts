// What a runtime does for one attempt. `docker/` and `process/` both pass test/shim/runtime-contract.ts.

import type { Counts, Frame } from "../../core/protocol/log-frames.ts";
import type { Plan, PullAuth, PullProgress } from "../../core/protocol/protocol.ts";
import type { Fault, OomSource, Writes } from "../../core/verdict/evidence.ts";
import type { OnUnreadable } from "../../transfer/folder.ts";
import type { Entry } from "../../transfer/tar.ts";

export interface Runtime {
  /** Touches nothing, so it serves for a new attempt and for one that an earlier shim began. */
  sandbox(attemptId: string, plan: Plan, folder: string): Sandbox;
}

export type SecretEnv = Record<string, string>;

/** The job's files, from `create` until `remove`. A path is relative to its working directory, or starts with ~ or /. */
export interface Workspace {
  /** Returns nothing if there is no such path. Whatever below it cannot be read is left out, and told to `onUnreadable`. */
  read(path: string, onUnreadable: OnUnreadable): Promise<AsyncIterable<Entry> | undefined>;
  /** Puts the archive's root at `path`, owned by the job's user, and makes any folders above it. */
  write(path: string, entries: AsyncIterable<Entry>, isRestored: boolean): Promise<void>;
  /** Whether `path` has nothing, or an empty folder. */
  isVacant(path: string): Promise<boolean>;
}

export interface Sandbox {
  readonly workspace: Workspace;
  /** Where the job's writes go, if this host can see it. */
  diskPath(): string | undefined;
  pull(request: PullRequest): Promise<void>;
  /** Can be repeated. */
  create(secretEnv?: SecretEnv): Promise<void>;
  /** Starts the command, and watches it to its end. It is called at most once for an attempt. */
  run(observer: Observer): Promise<Exit>;
  /** Watches a command that an earlier shim may have started. Throws `NeverStarted` if it did not, and now cannot. */
  resume(observer: Observer): Promise<Exit>;
  /** The variables that the command was started with, or none if this host does not show them. */
  variables(): Promise<SecretEnv>;
  signal(kind: "stop" | "kill"): Promise<void>;
  /** Also works after the exit, as far as anything is left to read. */
  measure(): Promise<Measurement>;
  /** Whether the kernel's counters show that no kill has come from the job's own limit. It gives nothing if no cgroup can say. */
  rulesOutMemoryLimit(): boolean | undefined;
  writes(countFiles: boolean): Promise<Writes & { isApparent?: boolean }>;
  /** The shim is leaving. A job whose memory limit leaves with it is held still until `resume`. */
  suspend?(): void;
  /**
   * Kills and deletes everything. It throws `NotRemoved` if the command is certainly dead but something could not be
   * deleted. Any other error means that the command may still be running.
   */
  remove(): Promise<void>;
}

export interface PullRequest {
  auth?: PullAuth;
  signal: AbortSignal;
  onProgress(progress: PullProgress): void;
  note(message: string): void;
}

export interface Observer {
  started(at: number): void;
  oom(source: OomSource, kills: number, at?: number): void;
  /** Whether a kill is on record. A report from the engine is not, if the kernel's own count has since shown it to be wrong. */
  hasSeenKill(): boolean;
  note(message: string): void;
  log: {
    /** Resolves when there is room for more. */
    append(frame: Frame): Promise<void>;
    /** What has been taken from the job so far, and when the last of it was. */
    taken(): Counts & { at: number };
    /** The last few kilobytes of it. */
    readonly lastOutput: string;
  };
}

export interface Exit {
  exitCode: number;
  at: number;
}

export interface Measurement {
  /** Without the file cache that the kernel could drop. */
  memoryBytes?: number;
  /** The kernel's own high-water mark. */
  peakBytes?: number;
  /** Where that mark is not known, a figure that it cannot have been above. */
  peakBoundBytes?: number;
  oomKills?: number;
  /** `oomKills` is from a cgroup that outlives the job, and so has missed none. */
  countsEveryKill?: boolean;
  /** The job's own cgroup is still there, and has counted no kill. */
  hasNoKillSoFar?: boolean;
  cpuSeconds?: number;
  /** What /dev/shm holds. */
  shmBytes?: number;
  /** Whether anything has ever been put there. */
  shmUsed?: boolean;
  /** All of the job's shared memory, which stands in for `shmBytes` where the shim may not look inside. */
  sharedBytes?: number;
}

/** Ends the attempt with `fault` as its evidence. */
export class Faulted extends Error {
  override name = "Faulted";
  readonly fault: Fault;

  constructor(fault: Fault) {
    super(fault.detail);
    this.fault = fault;
  }
}

const SHIM_RESTARTED: Fault = {
  kind: "internal",
  cause: "restart",
  detail: "it was restarted just before it could start the command",
};

/** A fault that came after the order to start, and yet the command is known not to have run. So it may be run again. */
export class NeverStarted extends Faulted {
  override name = "NeverStarted";

  constructor(fault: Fault = SHIM_RESTARTED) {
    super(fault);
  }
}

/** The command is dead, but something of its attempt is still on the host. The message names that thing, and why. */
export class NotRemoved extends Error {
  override name = "NotRemoved";
}

/** Reads entries of the form NAME=VALUE. */
export const variablesIn = (entries: string[]): SecretEnv =>
  Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2)));
