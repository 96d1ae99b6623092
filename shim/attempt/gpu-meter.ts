// Samples a running attempt's GPUs, and holds it to its utilization_policy.
import type { Clock } from "../../core/clock.ts";
import { withGpuSample } from "../../core/job/usage.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { SECOND } from "../../core/units.ts";
import { idleCard, withGpuLook } from "../../core/verdict/gpu.ts";
import type { HostGpus } from "../host/gpus.ts";
import type { GpuReading } from "../host/nvidia-smi.ts";
import { timing } from "../timing.ts";
import type { Journal } from "./journal.ts";

export interface GpuContext {
  journal: Journal;
  plan: Plan;
  gpus: HostGpus;
  clock: Clock;
  interrupt(by: "gpu_idle", force: boolean): Promise<void>;
}

export async function sampleGpus(attempt: GpuContext, over: AbortSignal): Promise<void> {
  const { journal, plan, gpus, clock, interrupt } = attempt;
  const { evidence } = journal.state;
  const { first, most } = timing.gpuSampleMs;
  // Sampling ends with an interruption, so that the evidence stays as it was then.
  for (let pauseMs = first; plan.gpus.length > 0; pauseMs = Math.min(2 * pauseMs, most)) {
    await clock.sleep(pauseMs, over);
    if (over.aborted || evidence.interruption) return;
    const { cards } = await gpus.look(pauseMs / 2);
    if (over.aborted) return;
    record(attempt, cards);
    if (idleCard(evidence.gpus, plan.utilizationPolicy)) return interrupt("gpu_idle", false);
  }
}

/** For a job that has failed. The same look takes the host out of service, before a retry could be given the card. */
export async function noteGoneGpus({ journal, plan, gpus }: GpuContext): Promise<void> {
  if (plan.gpus.length === 0) return;
  const { evidence } = journal.state;
  const { cards, failure } = await gpus.look(0);
  evidence.gpuDriverFailure = failure;
  evidence.gpus = plan.gpus.map((id) => ({
    ...evidence.gpus?.find((card) => card.id === id),
    id,
    isGone: cards.every((card) => card.id !== id) || undefined,
  }));
}

function record({ journal: { state }, plan, clock }: GpuContext, readings: GpuReading[]): void {
  const now = clock.now();
  const { gpus: before = [], startedAt = now } = state.evidence;
  state.evidence.gpus = plan.gpus.map((id) => {
    const { percent, usedBytes = 0, memoryBytes: totalBytes = 0 } = readings.find((one) => one.id === id) ?? {};
    const sample = percent === undefined ? undefined : { id, percent, usedBytes, totalBytes };
    if (sample) state.usage = withGpuSample(state.usage, (now - startedAt) / SECOND, sample);
    return withGpuLook(before.find((card) => card.id === id) ?? { id }, sample, plan.utilizationPolicy, now);
  });
}
