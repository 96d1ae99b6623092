// Gathers a running attempt's use of memory, CPU and /dev/shm, and its evidence about them.
import type { Clock } from "../../core/clock.ts";
import { withSample } from "../../core/job/usage.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { KiB, SECOND } from "../../core/units.ts";
import type { Measurement } from "../runtimes/sandbox.ts";
import type { Journal } from "./journal.ts";
import type { KillWitness } from "./kill-witness.ts";

/** /dev/shm is handed out in pages, so it is full a little short of its size. */
const SHM_SLACK_BYTES = 64 * KiB;
/** Over less time than this, a rate of CPU use is mostly noise. */
const CPU_WINDOW_MS = 1 * SECOND;

export class Meter {
  readonly #journal: Journal;
  readonly #plan: Plan;
  readonly #clock: Clock;
  readonly #kills: KillWitness;
  #cpu: { at: number; seconds: number; rate: number } | undefined;

  constructor(journal: Journal, plan: Plan, clock: Clock, kills: KillWitness) {
    this.#journal = journal;
    this.#plan = plan;
    this.#clock = clock;
    this.#kills = kills;
  }

  record(measurement: Measurement, diskBytes: number): void {
    const { memoryBytes = 0, peakBytes, peakBoundBytes, cpuSeconds, shmBytes, shmUsed, sharedBytes } = measurement;
    const { state } = this.#journal;
    const { memory, shm, startedAt, endedAt } = state.evidence;
    const now = this.#clock.now();
    const at = endedAt ?? now;
    this.#kills.record(measurement, at);
    const peak = Math.max(memory.peakBytes ?? 0, peakBytes ?? memoryBytes);
    if (peak > 0) memory.peakBytes = peak;
    memory.peakBoundBytes = peakBoundBytes;
    if (shmBytes !== undefined) shm.peakBytes = Math.max(shm.peakBytes ?? 0, shmBytes);
    shm.used ||= shmUsed;
    // Far more shared memory than /dev/shm could hold must be of another kind.
    const short = this.#plan.shmBytes - (shmBytes ?? sharedBytes ?? 0);
    if ((shmBytes ?? sharedBytes) && short < SHM_SLACK_BYTES && short > -this.#plan.shmBytes / 10) shm.fullAt = at;

    const sample = { memoryBytes, cpus: this.#cpuRate(cpuSeconds, now), diskBytes };
    state.usage = withSample(state.usage, (at - (startedAt ?? at)) / SECOND, sample);
    state.usage.peak.memoryBytes = Math.max(state.usage.peak.memoryBytes, peak);
  }

  #cpuRate(seconds: number | undefined, at: number): number {
    if (seconds === undefined) return 0;
    this.#cpu ??= { at, seconds, rate: 0 };
    const elapsed = at - this.#cpu.at;
    if (elapsed >= CPU_WINDOW_MS) {
      const rate = (Math.max(0, seconds - this.#cpu.seconds) * SECOND) / elapsed;
      this.#cpu = { at, seconds, rate: Number(rate.toFixed(2)) };
    }
    return this.#cpu.rate;
  }
}
