// What the control plane and a shim say to each other: JSON messages, over any pair of streams.
// Every order asks for a state, so it can be sent twice. News comes back as reports, and an ending through `sync` alone.

import * as z from "zod";
import { archive, transfer, uploadForm } from "../files/archive.ts";
import { usage } from "../job/usage.ts";
import { cloudTimeouts } from "../limits.ts";
import { jobSpec, registryAuth } from "../spec/job-spec.ts";
import { repo } from "../spec/repos.ts";
import { architectures } from "../spec/resources.ts";
import { SECOND } from "../units.ts";
import { diskSpace, evidence, type Interruption } from "../verdict/evidence.ts";
import { data, transferAnswer, transferRequest } from "./transfer-requests.ts";

/** The shim's first line. A login shell may print anything before it. */
export const GREETING = "berth-shim-protocol-1";

export const runtimeNames = ["docker", "process"] as const;
export type RuntimeName = (typeof runtimeNames)[number];

/** An attempt's id also names a folder, a container and a cgroup. */
export const attemptId = z.string().regex(/^[\w-]{1,60}$/);

/** Everything that a shim needs to run one attempt. */
export const plan = jobSpec
  .pick({
    image: true,
    commands: true,
    entrypoint: true,
    shell: true,
    user: true,
    workingDir: true,
    env: true,
    maxDurationSeconds: true,
    stopDurationSeconds: true,
    outputs: true,
    volumes: true,
    privileged: true,
    docker: true,
    utilizationPolicy: true,
  })
  .extend({
    runtime: z.enum(runtimeNames),
    cpus: z.number(),
    memoryBytes: z.number(),
    shmBytes: z.number(),
    diskBytes: z.number(),
    diskLimitBytes: z.number().optional(),
    gpus: z.array(z.string()),
    /** `create` brings the rest of `env`. */
    hasSecrets: z.boolean().default(false),
    /** Put in place in this order, before the start. One that `isShared` is also wanted by its parent's other children. */
    inputs: z
      .array(archive.extend({ path: z.string(), isRestored: z.boolean(), isShared: z.boolean().optional() }))
      .default([]),
    /** Says that the first of `inputs` is the job's repository. */
    repo: repo.pick({ path: true, ifExists: true }).optional(),
    /** The outputs of other jobs. They go over the files in `inputs`, and under what those restore. */
    jobOutputs: z.array(z.object({ path: z.string(), isShared: z.boolean() })).optional(),
    /** Present for a node of a job on several, which also shares its host's network. It lists the nodes for mpirun. */
    hostfile: z.string().optional(),
    /** The job gets a chunk of its array's items, as a file. */
    hasItems: z.boolean().optional(),
    /** The attempt's log says when each part was printed. The functions of format 1 cannot read such a log. */
    timesLog: z.boolean().optional(),
  });
export type Plan = z.infer<typeof plan>;

/** Where a job's chunk of items is put. Neither place is inside its working directory's outputs. */
export const ITEMS_PATH: Record<RuntimeName, string> = { docker: "/tmp/berth-items", process: "~/.tmp/berth-items" };

/** The time between the stop signal and SIGKILL. */
export const graceMs = ({ stopDurationSeconds }: Plan, by: Interruption["by"]): number =>
  Math.min(stopDurationSeconds * SECOND, by === "spot" ? cloudTimeouts.spotGraceMs : Number.POSITIVE_INFINITY);

export const stages = ["placed", "pulling", "pulled", "created", "running", "ended"] as const;
export type Stage = (typeof stages)[number];

export const hasReached = (stage: Stage, goal: Stage): boolean => stages.indexOf(stage) >= stages.indexOf(goal);

export const timelineEvent = z.object({ at: z.string(), kind: z.string(), message: z.string() });

export const pullStatus = z.object({
  failures: z.number(),
  /** Set from a failure until the next try begins. */
  retryInSeconds: z.number().optional(),
  progress: z
    .object({ doneBytes: z.number(), totalBytes: z.number(), layers: z.number(), layersDone: z.number() })
    .optional(),
});
export type PullStatus = z.infer<typeof pullStatus>;
export type PullProgress = NonNullable<PullStatus["progress"]>;

/** All that a shim knows about one attempt. */
export const report = z.object({
  attemptId,
  /** Rises with every change, also across the shim's restarts. */
  seq: z.number(),
  stage: z.enum(stages),
  pull: pullStatus,
  /** Present while files are on their way in, or outputs out. */
  transfer: transfer.optional(),
  timeline: z.array(timelineEvent),
  usage,
  evidence,
  /** Nothing of the attempt runs any more, so its room can be given away. */
  dead: z.boolean(),
  /** The part of its log that the control plane has not yet confirmed. */
  log: z.object({ from: z.number(), to: z.number() }),
});
export type Report = z.infer<typeof report>;

export const gpu = z.object({ id: z.string(), name: z.string(), memoryBytes: z.number() });
export type Gpu = z.infer<typeof gpu>;

/** Something on a host that its owner should put right, and that does not keep it from taking work. */
export const hostWarning = z.object({ message: z.string(), hint: z.string() });
export type HostWarning = z.infer<typeof hostWarning>;

export const health = z.object({
  bootId: z.string(),
  arch: z.enum(architectures),
  cpus: z.number(),
  memoryBytes: z.number(),
  gpus: z.array(gpu),
  /** The host's own addresses, such as 10.0.0.5/24, at which the nodes of a job may reach each other. */
  addresses: z.array(z.string()).optional(),
  disk: diskSpace,
  /** What evicting Berth's unused images would free. */
  evictableBytes: z.number(),
  /** What attempts have written within their reservations. It is no longer free, and must not be counted twice. */
  reservedBytesWritten: z.number().optional(),
  images: z.array(z.string()),
  runtimes: z.array(z.enum(runtimeNames)),
  cgroups: z.object({ version: z.number().optional(), limitsProcesses: z.boolean() }).optional(),
  /** Why `docker` is not among the runtimes. */
  engineProblem: z.string().optional(),
  /** The engine was there a short while ago, so jobs that need it wait for it. */
  engineExpected: z.boolean().optional(),
  warnings: z.array(hostWarning).optional(),
  /** Why the host should take no work. */
  problem: z.object({ kind: z.enum(["disk", "engine", "memory", "gpu", "leftover"]), message: z.string() }).optional(),
});
export type Health = z.infer<typeof health>;

export const LEFTOVER = "it is still stopping a job that Berth has marked as ended";

const pullAuth = registryAuth.extend({
  /** A token to exchange, in place of the password. */
  identitytoken: z.string().optional(),
  /** Every job of this control plane's has it, so what it pulls need not be kept from any. */
  isShared: z.boolean().optional(),
});
export type PullAuth = z.infer<typeof pullAuth>;

/** Where a secret's value stands in one of a job's variables. The shim stores this, and finds the value again after a restart. */
export const secretPlace = z.object({ variable: z.string(), start: z.number(), length: z.number() });
export type SecretPlace = z.infer<typeof secretPlace>;

const nothing = z.object({});

/** With `waitMs` the shim gives the step that long, and answers with a report in place of ringing its doorbell. */
const order = z.object({ attemptId, waitMs: z.number().optional() });
const orderResult = z.object({
  report: report.optional(),
  /** The shim has only a tombstone of the attempt, so it will never run it or report on it. */
  isForgotten: z.boolean().optional(),
});

export const methods = {
  /** Answers with what changed after `cursor`, waiting up to `waitMs` for a change. Cursor 0 asks for everything. */
  sync: {
    params: z.object({
      cursor: z.number(),
      waitMs: z.number(),
      /** Asks for only so many bytes of reports, in the order of their attempts' ids. */
      page: z.object({ maxBytes: z.number(), after: attemptId.optional() }).optional(),
    }),
    result: z.object({
      cursor: z.number(),
      health,
      reports: z.array(report),
      /** Present if there is another page. It is that page's `after`. */
      next: attemptId.optional(),
      hasErrands: z.boolean().default(false),
    }),
  },
  /** Makes try number `pullTry`, if the one before it failed. The credentials are never written to disk. */
  pull: { params: order.extend({ plan, pullTry: z.number(), auth: pullAuth.optional() }), result: orderResult },
  /**
   * `secretEnv` is the variables that hold secrets. They are never written to disk either. The values at the `masked` places
   * are to be kept out of the log.
   */
  create: {
    params: order.extend({
      secretEnv: z.record(z.string(), z.string()).optional(),
      masked: z.array(secretPlace).optional(),
    }),
    result: orderResult,
  },
  start: { params: order, result: orderResult },
  /** Also ends an attempt that the shim has never seen, so that a late order cannot start it. */
  stop: { params: z.object({ attemptId, force: z.boolean() }), result: orderResult },
  /** EC2 is about to take the host back. */
  vacate: { params: z.object({ attemptId }), result: orderResult },
  /**
   * The next whole frames between the offsets. Asking confirms that everything before `from` is stored. They start
   * later than was asked if another reader has confirmed more.
   */
  readLog: {
    params: z.object({ attemptId, from: z.number(), to: z.number() }),
    result: z.object({ data, from: z.number() }),
  },
  /** Has the shim itself store the log towards `to`. It answers with how far it has got, and with why if not at all. */
  sendLog: {
    params: z.object({ attemptId, to: z.number(), form: uploadForm }),
    result: z.object({ from: z.number(), error: z.string().optional() }),
  },
  /**
   * The next whole frames from an offset, for a user. It confirms nothing. With no frames and no `isAtEnd`, that part is
   * only in the store. Unless `isLive`, the end moves only every few seconds.
   */
  peekLog: {
    params: z.object({ attemptId, from: z.number(), isLive: z.boolean() }),
    result: z.object({ data, isAtEnd: z.boolean() }),
  },
  /**
   * Hands in answers, and fetches the transfer requests that have none, waiting up to `waitMs` for one. Released shims
   * call a transfer request an errand, so the messages keep that word.
   */
  errands: {
    params: z.object({ answers: z.array(transferAnswer.extend({ id: z.string() })), waitMs: z.number() }),
    result: z.object({ errands: z.array(z.object({ id: z.string(), attemptId, errand: transferRequest })) }),
  },
  /** Deletes a dead attempt, but for a tombstone. */
  forget: { params: z.object({ attemptId }), result: nothing },
  /** Ends the shim, and not its jobs. The only answer is the end of the connection. */
  exit: { params: nothing, result: nothing },
} as const;

export type Method = keyof typeof methods;
export type Params<M extends Method> = z.infer<(typeof methods)[M]["params"]>;
export type Result<M extends Method> = z.infer<(typeof methods)[M]["result"]>;

/** The same table, typed so that indexing it with a generic method keeps params and result together. */
export const schemas: { [M in Method]: { params: z.ZodType<Params<M>>; result: z.ZodType<Result<M>> } } = methods;

export const methodName = z.custom<Method>((name) => typeof name === "string" && Object.hasOwn(methods, name));

export const requestLine = z.object({ id: z.number(), method: methodName, params: z.unknown() });
export const replyLine = z.object({ id: z.number(), result: z.unknown().optional(), error: z.string().optional() });
