// The job record, as it is stored and as the API shows it.

import * as z from "zod";
import { arraySummary, childCounts, type Progress, progress } from "../array/progress.ts";
import { markets } from "../capacity/catalogue.ts";
import { launchFault } from "../capacity/faults.ts";
import { awaited } from "../dependency/awaited.ts";
import { output, transfer } from "../files/archive.ts";
import { type PipelineProgress, pipelineProgress, pipelineSummary } from "../pipeline/progress.ts";
import { pullStatus, runtimeNames, stages, timelineEvent } from "../protocol/protocol.ts";
import type { ArraySpec } from "../spec/array.ts";
import { jobSpec } from "../spec/job-spec.ts";
import { steps } from "../stack/state-machine.ts";
import { stopCause } from "../verdict/stop.ts";
import { verdict } from "../verdict/verdict.ts";
import { jobStates } from "./states.ts";
import { usage } from "./usage.ts";

/** Room on a host. */
export const room = z.object({
  cpus: z.number(),
  memoryBytes: z.number(),
  diskBytes: z.number(),
  gpus: z.array(z.string()),
});
export type Room = z.infer<typeof room>;

/** The sizes that replace those in a job's file. */
export const grownSizes = z.object({ memoryBytes: z.number().optional(), diskBytes: z.number().optional() });

/** `price` is the whole instance's, in dollars an hour, and `share` is how much of it the attempt has reserved. */
const rental = z.object({
  id: z.string().optional(),
  type: z.string(),
  market: z.enum(markets),
  zone: z.string(),
  price: z.number().nullable(),
  share: z.number(),
});
export type Rental = z.infer<typeof rental>;

const attemptView = z.object({
  id: z.string(),
  number: z.number(),
  host: z.string(),
  fleet: z.string(),
  runtime: z.enum(runtimeNames),
  /** The reserved memory is also the attempt's memory limit. */
  reserved: room,
  diskLimitBytes: z.number().optional(),
  instance: rental.optional(),
  /** The price and the attempt's share of it, for a host of an SSH fleet that states its price. */
  hostPrice: z.object({ price: z.number(), share: z.number() }).optional(),
  placedAt: z.string(),
  closedAt: z.string().optional(),
  /** When the command started and ended. */
  startedAt: z.string().nullable(),
  finishedAt: z.string().nullable(),
  /** An attempt is open until it has one. */
  verdict: verdict.nullable(),
  pull: pullStatus,
  transfer: transfer.optional(),
  /** In the order of the spec's `outputs`. */
  outputs: z.array(output).default([]),
  timeline: z.array(timelineEvent),
  usage,
});
export type AttemptView = z.infer<typeof attemptView>;

/** What the attempt of one rank knows of its round. See core/cluster/round.ts. */
const node = z.object({
  /** Every node of the round, by rank. */
  peers: z.array(z.object({ address: z.string(), gpus: z.number() })),
  masterHost: z.string(),
  /** The node's command may not start yet. */
  isHeld: z.boolean(),
  /** The node is being stopped, because the round has ended for another node. */
  isHalted: z.boolean().optional(),
});

const followerPlacement = attemptView
  .pick({
    host: true,
    fleet: true,
    runtime: true,
    reserved: true,
    diskLimitBytes: true,
    instance: true,
    hostPrice: true,
  })
  .extend({ defaultImage: z.string().optional(), skippedVolumes: z.array(z.number()) });

const attempt = attemptView.extend({
  node: node.optional(),
  /** Only rank 0 has these: where each of the other ranks is to run in this round. */
  followers: z.array(followerPlacement).optional(),
  stage: z.enum(stages),
  /** What its fleet's rules were when it was placed. Volumes are optional ones that they do not allow, by index. */
  defaultImage: z.string().optional(),
  skippedVolumes: z.array(z.number()).default([]),
  /** At least this much of its log is in the store. */
  storedLogBytes: z.number().optional(),
  /** The sequence number of the last report that was applied. */
  seq: z.number(),
  execution: z.object({
    /** Only the execution of this generation may act. */
    generation: z.number(),
    /** If no step has been heard from by then, the sweep starts another. */
    dueAt: z.number(),
    parked: z.object({ step: z.enum(steps), token: z.string(), pullFailures: z.number() }).optional(),
  }),
});
export type Attempt = z.infer<typeof attempt>;

export const waiting = z.object({
  reason: z.enum([
    "dispatch",
    "busy",
    "behind",
    "out_of_service",
    "backoff",
    "launching",
    "no_capacity",
    "quota",
    "throttled",
    "dependency",
    "limit",
    "budget",
    "nodes",
  ]),
  message: z.string(),
});
export type Waiting = z.infer<typeof waiting>;

/** One of the notices that a job's ending calls for. `receiver` is its place in the spec's `notify`. */
const notice = z.object({
  receiver: z.number(),
  state: z.enum(["pending", "delivered", "failed"]),
  tries: z.number(),
  /** Why the last try failed. It never holds any part of the URL. */
  problem: z.string().optional(),
});
export type Notice = z.infer<typeof notice>;

/** What an ending can call for, apart from notices: to release dependants, publish its event, or answer a task token. */
const chores = ["dependants", "event", "task"] as const;
export type Chore = (typeof chores)[number];

export const jobView = z.object({
  id: z.string(),
  name: z.string(),
  owner: z.string(),
  team: z.string(),
  state: z.enum(jobStates),
  waiting: waiting.nullable(),
  verdict: verdict.nullable(),
  submittedAt: z.string(),
  finishedAt: z.string().nullable(),
  stopRequestedAt: z.string().nullable(),
  spec: jobSpec,
  attempts: z.array(attemptView),
  /** In dollars: its share of its hosts while it held them. Null if one of them has no price. */
  estimatedCost: z.number().nullable(),
  /** Present while the host of its open attempt does not answer, so that this record may be stale. Lists omit it. */
  hostSilence: z.object({ host: z.string(), cause: z.string() }).optional(),
  /** A parent has children in place of attempts. An array also has `summary`, and a pipeline has `pipeline`. */
  children: childCounts.optional(),
  summary: arraySummary.optional(),
  pipeline: pipelineSummary.optional(),
  /** A child has its parent's id, its index, and the variables that tell it from the other children. */
  parent: z.string().optional(),
  index: z.number().optional(),
  variables: z.record(z.string(), z.string()).optional(),
  /** A pipeline's child also has its name in the pipeline's file. */
  step: z.string().optional(),
  /** In a rerun of a pipeline's failures: the id of the earlier step whose success and outputs this one has taken. */
  reused: z.string().optional(),
  /** The name of the schedule that submitted it. */
  schedule: z.string().optional(),
  notices: z.array(notice).optional(),
});
export type JobView = z.infer<typeof jobView>;

export const job = jobView.omit({ estimatedCost: true, hostSilence: true, children: true, summary: true }).extend({
  /** A job in format 2 is stored in parts: see adapters/store/job-parts.ts. */
  format: z.literal([1, 2]),
  /** In format 2, whether its spec is still in the job's own item. */
  holdsSpec: z.boolean().optional(),
  /** Every write is conditional on it. */
  revision: z.number(),
  /** Absent for a job of `default` that was submitted before that team had been applied. */
  team: z.string().optional(),
  attempts: z.array(attempt),
  /** How many of its attempts, from the first on, are in items of their own. */
  earlierAttempts: z.number().optional(),
  /** Set while it waits because Berth could not decide on it. A job that no pass has read has the same reason, `dispatch`. */
  waitsOutTrouble: z.boolean().optional(),
  /** Set while its wait for a host that is out of service has been started again: see core/queue/no-host.ts. */
  isInSecondWait: z.boolean().optional(),
  /** Why Berth itself has asked the job to stop. It is absent if a user has. */
  stoppedFor: stopCause.optional(),
  /** When another job first took what this one is waiting for: see queue/passed-over.ts. */
  passedOverAt: z.number().optional(),
  isPassedOverByTeam: z.boolean().optional(),
  /** Another team's job, or only another owner's in the same team, has had to wait for free room that was set aside for this one. */
  keepsRoomIdle: z.enum(["from team", "from owner"]).optional(),
  /** How many hosts and offers could hold it. It is set only to move the job out of a lane whose first job fits fewer. */
  ableHosts: z.number().optional(),
  /** Counts withdrawn placements too, so that no attempt's id is ever used again. */
  placements: z.number(),
  /** The exact sizes that growth has chosen for the next attempt. A parent's are for its next children. */
  grown: grownSizes,
  /** How its launches have failed since it last had a host. */
  launches: z
    .object({
      failures: z.number(),
      shortages: z.number(),
      shortSince: z.number().optional(),
      /** Since when its launches have met only Berth's own trouble. */
      throttledSince: z.number().optional(),
      lastFaultAt: z.number().optional(),
      lastFault: launchFault.optional(),
      lastHost: z.string().optional(),
      /** For a job on several nodes: how often it has given back a part of its instances, and after which fault it last did. */
      short: z.object({ count: z.number(), afterFaults: z.number() }).optional(),
    })
    .default({ failures: 0, shortages: 0 }),
  /** When the job began to wait for its present reason, or when its backoff ends. */
  waitingSince: z.number(),
  progress: progress.optional(),
  pipeline: pipelineProgress.optional(),
  /** Present while it waits for other jobs. It is in no lane until then. */
  awaited: awaited.optional(),
  /** For a rank that is between two rounds. It is in no lane, and only its parent moves it on. */
  isParked: z.boolean().optional(),
  /** On rank 0, once no further round will be run: the verdict of the whole job. */
  clusterVerdict: verdict.optional(),
  /** Whether an item lists jobs that depend on it. */
  hasDependants: z.boolean().optional(),
  /** The token of a task in a user's state machine, which waits for this job. */
  taskToken: z.string().optional(),
  /** See follow-up.ts. `noticesAt` is when its pending notices are next to be tried. */
  followUp: z.object({ owed: z.array(z.enum(chores)), dueAt: z.number(), noticesAt: z.number().optional() }).optional(),
  /** For a child that takes a chunk of items: where they start in its parent's list, and how many they are. */
  items: z.object({ position: z.number(), count: z.number() }).optional(),
  /** Set once the job has been removed, until all of it is deleted. */
  removal: z
    .object({
      dueAt: z.number(),
      /** The next child to delete. */
      nextIndex: z.number(),
      /** A rerun still needs the outputs of some children before that one. */
      hasKeptChildren: z.boolean().optional(),
      /** All else has been deleted. */
      isKeptForReruns: z.boolean().optional(),
      /** Nothing has been deleted, since a job that has not ended needs its outputs. */
      isKeptForInputs: z.boolean().optional(),
    })
    .optional(),
});
export type Job = z.infer<typeof job>;

export type ArrayParent = Job & { progress: Progress; spec: { array: ArraySpec } };
export const isArray = (record: Job | undefined): record is ArrayParent => !!record?.progress;

export type Pipeline = Job & { pipeline: PipelineProgress; spec: { pipeline: { jobs: string[] } } };
export const isPipeline = (record: Job | undefined): record is Pipeline => !!record?.pipeline;

export const isParent = (record: Job): boolean => isArray(record) || isPipeline(record);

/** An array's children share its spec. A pipeline's steps have their own. */
export const isArrayChild = ({ parent, step }: Pick<Job, "parent" | "step">): boolean => !!parent && !step;

/** Whether it is one node of a job on several. */
export const isRank = ({ spec, progress }: Job): boolean => !!spec.cluster && !progress;

/** Whether the attempt's command is to be stopped, or never started. */
export const isStopWanted = (record: Job, { node }: Attempt): boolean => !!record.stopRequestedAt || !!node?.isHalted;

export const attemptIdOf = (jobId: string, placement: number): string => `${jobId}-${placement}`;
export const jobIdOf = (attemptId: string): string => attemptId.replace(/-\d+$/, "");

export const findAttempt = (record: Job | undefined, attemptId: string): Attempt | undefined =>
  record?.attempts.find(({ id }) => id === attemptId);

export const openAttempt = (record: Job): Attempt | undefined => record.attempts.find(({ verdict }) => !verdict);
