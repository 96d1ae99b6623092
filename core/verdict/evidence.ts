// What a shim observed about an attempt that has ended. It draws no conclusions: `judge` does.

import * as z from "zod";
import { output } from "../files/archive.ts";
import { signs } from "./signs.ts";

const pullCauses = ["not_found", "denied", "platform", "no_space", "rate_limited", "stalled", "registry"] as const;
export type PullCause = (typeof pullCauses)[number];

/** Something that kept the command from starting, or from being seen to its end. */
const fault = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("pull"), cause: z.enum(pullCauses), tries: z.number(), detail: z.string() }),
  z.object({ kind: z.literal("no_space"), detail: z.string() }),
  z.object({ kind: z.literal("no_executable"), executable: z.string(), detail: z.string() }),
  z.object({ kind: z.literal("wrong_format"), detail: z.string() }),
  z.object({ kind: z.literal("refused"), detail: z.string() }),
  z.object({
    kind: z.literal("not_placed"),
    path: z.string(),
    detail: z.string(),
    isStoreFailure: z.boolean().optional(),
  }),
  z.object({ kind: z.literal("repo_path_taken"), detail: z.string() }),
  z.object({ kind: z.literal("lost"), cause: z.enum(["reboot", "shutdown", "engine", "state"]), detail: z.string() }),
  z.object({ kind: z.literal("internal"), cause: z.literal("restart").optional(), detail: z.string() }),
]);
export type Fault = z.infer<typeof fault>;

/** Berth's own ending of the attempt, written down before any signal is sent. */
export const interruption = z.object({
  by: z.enum(["user", "max_duration", "disk_limit", "spot", "gpu_idle"]),
  at: z.number(),
  /** The grace period ran out, and Berth sent SIGKILL. */
  forced: z.boolean(),
  /** Even after that, the engine never said that the job was dead. */
  unconfirmed: z.boolean(),
  /** The shim was away when the job reached its max_duration, so the job got no signal and ran on to its own end. */
  missed: z.boolean().optional(),
});
export type Interruption = z.infer<typeof interruption>;

export const oomSources = ["cgroup", "engine_event", "engine_flag", "watchdog"] as const;
export type OomSource = (typeof oomSources)[number];

const memoryEvidence = z.object({
  peakBytes: z.number().optional(),
  /** Set where `peakBytes` is only the most that the shim saw: a figure that the true peak cannot have been above. */
  peakBoundBytes: z.number().optional(),
  /** How many kills each witness counted. They see the same kills, so the counts do not add up. */
  kills: z.partialRecord(z.enum(oomSources), z.number()),
  firstKillAt: z.number().optional(),
  /** When the engine last said that memory had run out. It stays if that event is found to be about another container. */
  lastEventAt: z.number().optional(),
  /** The last cgroup that could be asked ruled out the job's own limit as the cause of the kills. So the host ran out. */
  isBelowLimit: z.boolean().optional(),
  /** Kills that the kernel made anywhere on the host in the attempt's last moments, if one of them may have been this job's. */
  hostKills: z.number().optional(),
  /** The end of the job's output says that a request for memory was refused, and may give the size of that request. */
  refused: z.object({ bytes: z.number().optional() }).optional(),
});

export const diskSpace = z.object({
  path: z.string(),
  totalBytes: z.number(),
  freeBytes: z.number(),
  /** Zero on filesystems that have no fixed number. */
  totalInodes: z.number(),
  freeInodes: z.number(),
});
export type DiskSpace = z.infer<typeof diskSpace>;

/** Files are costly to count, so they are only counted when the disk runs short. */
export const writes = z.object({ bytes: z.number(), files: z.number().optional() });
export type Writes = z.infer<typeof writes>;

const diskEvidence = z.object({
  /** The disk as it was when the phase began. */
  before: diskSpace.optional(),
  /** The first and the last time that it was seen full. */
  full: z.object({ resource: z.enum(["bytes", "inodes"]), since: z.number(), at: z.number() }).optional(),
  /** The most that the job was seen to hold on it. */
  written: writes.optional(),
  /** The most that any other job was seen to hold as it filled. */
  neighbour: writes.optional(),
  /** The job was measured while the disk was still full, so nothing that it held then was missed. */
  measuredFull: z.boolean().optional(),
  /** How much of the image had arrived, compressed, when its pull failed. */
  imageBytes: z.number().optional(),
  /** The end of the job's output says that a program measured the free space, and found too little. */
  isSaidTooSmall: z.boolean().optional(),
});

const gpuEvidence = z.object({
  id: z.string(),
  /** When its memory was last seen to be full, and how much of how much was in use then. */
  full: z.object({ at: z.number(), usedBytes: z.number(), totalBytes: z.number() }).optional(),
  /** The unbroken run of samples, up to the last, that were below the job's `utilization_policy`. */
  idle: z
    .object({ since: z.number(), at: z.number(), count: z.number(), highest: z.number(), latest: z.array(z.number()) })
    .optional(),
  /** The last look at the host did not show the card. */
  isGone: z.boolean().optional(),
});
export type GpuEvidence = z.infer<typeof gpuEvidence>;

export const evidence = z.object({
  phase: z.enum(["pull", "create", "run"]),
  startedAt: z.number().optional(),
  endedAt: z.number().optional(),
  exitCode: z.number().optional(),
  fault: fault.optional(),
  interruption: interruption.optional(),
  memory: memoryEvidence,
  disk: diskEvidence,
  shm: z.object({ peakBytes: z.number().optional(), fullAt: z.number().optional(), used: z.boolean().optional() }),
  gpus: z.array(gpuEvidence).optional(),
  /** How nvidia-smi failed, if that is why the last look at the host showed no card. */
  gpuDriverFailure: z.string().optional(),
  signs: z.array(z.enum(signs)),
  /** In the order of the job's `outputs`, as far as the shim has got. */
  outputs: z.array(output).default([]),
  /** Why the first that failed did. */
  outputsError: z.string().optional(),
  /** The first few paths that were left out of outputs that were kept. */
  leftOut: z.array(z.object({ path: z.string(), cause: z.string() })).optional(),
});
export type Evidence = z.infer<typeof evidence>;

export const noEvidence = (): Evidence => ({
  phase: "pull",
  memory: { kills: {} },
  disk: {},
  shm: {},
  signs: [],
  outputs: [],
});

export const oomKills = ({ memory }: Evidence): number => Math.max(0, ...Object.values(memory.kills));

/** A filesystem never gives out its last few blocks, so "full" starts a little above zero. */
const LAST_BYTES = 512 * 1024;
const LAST_INODES = 4;

export function exhausted(space: DiskSpace): "bytes" | "inodes" | undefined {
  if (space.totalInodes > 0 && space.freeInodes <= LAST_INODES) return "inodes";
  return space.freeBytes <= LAST_BYTES ? "bytes" : undefined;
}
