// Gathers a running attempt's use of memory, CPU and /dev/shm, and its evidence about them.
import type { Clock } from "../../core/clock.ts";
import { withSample } from "../../core/job/usage.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { formatSize, KiB, SECOND } from "../../core/units.ts";
import { type OomSource, oomKills } from "../../core/verdict/evidence.ts";
import type { Measurement } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import type { Journal } from "./journal.ts";

/** /dev/shm is handed out in pages, so it is full a little short of its size. */
const SHM_SLACK_BYTES = 64 * KiB;
/** Over less time than this, a rate of CPU use is mostly noise. */
const CPU_WINDOW_MS = 1 * SECOND;
/** A kill elsewhere on the host says something about the job's own death only if it came this close to it. */
const LAST_MOMENTS_MS = 1 * SECOND;

export class Meter {
  readonly #journal: Journal;
  readonly #plan: Plan;
  readonly #clock: Clock;
  readonly #countHostKills: () => number | undefined;
  #cpu: { at: number; seconds: number; rate: number } | undefined;
  #hostKills: { total: number | undefined; latest: number; at: number };

  constructor(journal: Journal, plan: Plan, clock: Clock, hostOomKills: () => number | undefined) {
    this.#journal = journal;
    this.#plan = plan;
    this.#clock = clock;
    this.#countHostKills = hostOomKills;
    this.#hostKills = { total: hostOomKills(), latest: 0, at: 0 };
  }

  sawKills(source: OomSource, kills: number, at = this.#clock.now()): void {
    const { evidence } = this.#journal.state;
    if (kills <= (evidence.memory.kills[source] ?? 0)) return;
    const isNews = kills > oomKills(evidence);
    evidence.memory.kills[source] = kills;
    evidence.memory.firstKillAt = Math.min(evidence.memory.firstKillAt ?? at, at);
    if (!isNews) return;
    this.#journal.note("oom", `A process was killed at the ${formatSize(this.#plan.memoryBytes)} memory limit.`, at);
    void this.#journal.publish();
  }

  record(
    {
      memoryBytes = 0,
      peakBytes,
      peakBoundBytes,
      oomKills = 0,
      cpuSeconds,
      shmBytes,
      shmUsed,
      sharedBytes,
    }: Measurement,
    diskBytes: number,
  ): void {
    const { state } = this.#journal;
    const { memory, shm, startedAt, endedAt } = state.evidence;
    const now = this.#clock.now();
    const at = endedAt ?? now;
    this.sawKills("cgroup", oomKills, at);
    const peak = Math.max(memory.peakBytes ?? 0, peakBytes ?? memoryBytes);
    if (peak > 0) memory.peakBytes = peak;
    memory.peakBoundBytes = peakBoundBytes;
    if (shmBytes !== undefined) shm.peakBytes = Math.max(shm.peakBytes ?? 0, shmBytes);
    shm.used ||= shmUsed;
    // Far more shared memory than /dev/shm could hold must be of another kind.
    const short = this.#plan.shmBytes - (shmBytes ?? sharedBytes ?? 0);
    if ((shmBytes ?? sharedBytes) && short < SHM_SLACK_BYTES && short > -this.#plan.shmBytes / 10) shm.fullAt = at;
    memory.hostKills = this.#recentHostKills(now);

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

  #recentHostKills(now: number): number {
    const total = this.#countHostKills();
    const before = this.#hostKills.total;
    if (total !== undefined && before !== undefined && total > before) {
      this.#hostKills = { total, latest: total - before, at: now };
    }
    return now - this.#hostKills.at <= LAST_MOMENTS_MS + timing.lateOomMs ? this.#hostKills.latest : 0;
  }
}
