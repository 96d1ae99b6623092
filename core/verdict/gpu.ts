// What the samples of a job's GPUs say about its ending.
import type { GpuSample } from "../job/usage.ts";
import { recordLimits } from "../limits.ts";
import type { UtilizationPolicy } from "../spec/utilization.ts";
import { counted, formatDuration, formatSize, MINUTE, SECOND } from "../units.ts";
import { type Case, type Finding, type Suspicion, sentences } from "./case.ts";
import type { GpuEvidence } from "./evidence.ts";

/** The driver keeps a little for itself, and an allocation fails before the very last byte. */
const FULL_SHARE = 0.95;
/** A sample this close to the job's end speaks of that end. */
const LAST_MOMENTS_MS = 30 * SECOND;
/** A longer time with no sample, as while the shim is away, says nothing of the card. So the window begins again. */
const LONGEST_GAP_MS = 1 * MINUTE;

/** `sample` is absent if the card did not say how busy it was, as under MIG. That never counts as idle. */
export function withGpuLook(
  before: GpuEvidence,
  sample: GpuSample | undefined,
  policy: UtilizationPolicy | undefined,
  at: number,
): GpuEvidence {
  if (!sample) return { ...before, idle: undefined };
  const { percent, usedBytes, totalBytes } = sample;
  const full = totalBytes > 0 && usedBytes >= FULL_SHARE * totalBytes ? { at, usedBytes, totalBytes } : before.full;
  if (!policy || percent >= policy.minPercent) return { ...before, full, idle: undefined };
  const unbroken = before.idle && at - before.idle.at <= LONGEST_GAP_MS ? before.idle : undefined;
  const { since = at, count = 0, highest = 0, latest = [] } = unbroken ?? {};
  const samples = [...latest, percent].slice(-recordLimits.idleSamples);
  return {
    ...before,
    full,
    idle: { since, at, count: count + 1, highest: Math.max(highest, percent), latest: samples },
  };
}

/** The first card that has been idle for the policy's whole window. */
export const idleCard = (cards: GpuEvidence[] = [], policy?: UtilizationPolicy): GpuEvidence | undefined =>
  cards.find(({ idle }) => policy && idle && idle.at - idle.since >= policy.windowSeconds * SECOND);

/** `ending` says how the job took its stop signal. */
export function leftGpuIdle({ plan, evidence }: Case, ending: string | undefined): Finding {
  const { minPercent, windowSeconds = 0 } = plan.utilizationPolicy ?? {};
  const { id = "", idle } = idleCard(evidence.gpus, plan.utilizationPolicy) ?? {};
  const card = plan.gpus.length > 1 ? `GPU ${plan.gpus.indexOf(id)} of the job's ${plan.gpus.length}` : "The job's GPU";
  return {
    reason: "gpu_idle",
    message: sentences(
      `${card} was under ${minPercent}% busy for ${formatDuration(windowSeconds * SECOND)}, so its utilization_policy ended the job.`,
      idle && `The highest of ${counted(idle.count, "sample")} was ${idle.highest}%.`,
      ending,
    ),
    hint: "Look in the job's log for where it stalled. If the job needs that long to prepare, raise utilization_policy.time_window.",
    evidence: {
      gpu: id,
      minPercent,
      windowSeconds,
      sampleCount: idle?.count,
      highestPercent: idle?.highest,
      samples: idle?.latest.map((percent) => `${percent}%`),
    },
  };
}

/**
 * Whether a failed job's GPUs are suspected before its memory and its disk. Otherwise they are suspected last, because a
 * card's memory may be full in any healthy job, and a running job outlives an upgrade that breaks nvidia-smi.
 */
export const isGpuSuspectedFirst = ({ evidence: { gpus = [], signs, gpuDriverFailure } }: Case): boolean =>
  signs.includes("cuda_memory") || (!gpuDriverFailure && gpus.some(({ isGone }) => isGone));

/** For a job that has failed. */
export function gpuSuspicion(facts: Case): Suspicion | undefined {
  const { gpus = [], signs, gpuDriverFailure } = facts.evidence;
  const gone = gpus.find(({ isGone }) => isGone);
  if (!gone || (gpuDriverFailure && signs.includes("cuda_memory"))) return gpuMemorySuspicion(facts);
  return {
    note: gpuDriverFailure
      ? `When it ended, ${gpuDriverFailure}, so the host's GPUs or their driver may be the cause.`
      : `Its ${nameOf(gone.id, facts)}, ${gone.id}, had disappeared from the host by then: nvidia-smi no longer shows it.`,
    hint: "Run the job again on another host. This host takes no jobs until the GPU is back or the host is rebooted.",
    evidence: { goneGpu: gone.id },
  };
}

const nameOf = (id: string, { plan }: Case) => `GPU ${plan.gpus.indexOf(id)}`;

function gpuMemorySuspicion(facts: Case): Suspicion | undefined {
  const { gpus = [], signs, endedAt = 0 } = facts.evidence;
  const { id = "", full } = gpus.find((card) => card.full && endedAt - card.full.at <= LAST_MOMENTS_MS) ?? {};
  const complained = signs.includes("cuda_memory");
  if (!full && !complained) return undefined;
  return {
    note: sentences(
      full &&
        `The memory of its ${nameOf(id, facts)} was full, with ${formatSize(full.usedBytes)} of ${formatSize(full.totalBytes)} in use.`,
      complained
        ? "Its output says that CUDA ran out of memory. That means the GPU's memory, not the job's memory limit."
        : "That may be the cause, though some libraries reserve all of a GPU's memory when they start.",
    ),
    hint: "Use a smaller batch, or ask for a larger GPU in resources.gpu.",
    evidence: full && { fullGpu: id, gpuUsedBytes: full.usedBytes, gpuTotalBytes: full.totalBytes },
  };
}
