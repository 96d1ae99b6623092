// Gathers a running attempt's use of memory, CPU and /dev/shm, and its evidence about them.
import type { Clock } from "../../core/clock.ts";
import { withSample } from "../../core/job/usage.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { formatSize, KiB, SECOND } from "../../core/units.ts";
import { type OomSource, reportedKills } from "../../core/verdict/evidence.ts";
import { nearLimit } from "../../core/verdict/memory.ts";
import type { Measurement, Sandbox } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import type { Journal } from "./journal.ts";

/** /dev/shm is handed out in pages, so it is full a little short of its size. */
const SHM_SLACK_BYTES = 64 * KiB;
/** Over less time than this, a rate of CPU use is mostly noise. */
const CPU_WINDOW_MS = 1 * SECOND;
/** A kill elsewhere on the host says something about the job's own death only if it came this close to it. */
const LAST_MOMENTS_MS = 1 * SECOND;

interface Metered {
  journal: Journal;
  plan: Plan;
  sandbox: Sandbox;
  clock: Clock;
  hostOomKills(): number | undefined;
}

export class Meter {
  readonly #journal: Journal;
  readonly #plan: Plan;
  readonly #sandbox: Sandbox;
  readonly #clock: Clock;
  readonly #countHostKills: () => number | undefined;
  #cpu: { at: number; seconds: number; rate: number } | undefined;
  #hostKills: { total: number | undefined; latest: number; at: number };

  constructor({ journal, plan, sandbox, clock, hostOomKills }: Metered) {
    this.#journal = journal;
    this.#plan = plan;
    this.#sandbox = sandbox;
    this.#clock = clock;
    this.#countHostKills = hostOomKills;
    this.#hostKills = { total: hostOomKills(), latest: 0, at: 0 };
  }

  sawKills(source: OomSource, kills: number, at = this.#clock.now()): void {
    const { evidence } = this.#journal.state;
    const { memory } = evidence;
    const hasRisen = kills > (memory.kills[source] ?? 0);
    // The engine's events are not counted, so each may stand for a new kill. Its flag only repeats what they have said.
    if (source === "engine_event" || (source === "cgroup" && hasRisen)) memory.isBelowLimit = undefined;
    const isNews = kills > reportedKills(evidence);
    if (hasRisen) {
      memory.kills[source] = kills;
      memory.firstKillAt = Math.min(memory.firstKillAt ?? at, at);
    }
    // The finding is kept until the next kill, since the cgroup that showed it may be gone by the time that the job has ended.
    if (reportedKills(evidence) > 0) memory.isBelowLimit ||= this.#sandbox.showsNoKillAtLimit();
    if (!isNews) return;
    const message = memory.isBelowLimit
      ? "The host ran out of memory."
      : `A process was killed at the ${formatSize(this.#plan.memoryBytes)} memory limit.`;
    this.#journal.note("oom", message, at);
    void this.#journal.publish();
  }

  record(
    {
      memoryBytes = 0,
      peakBytes,
      peakBoundBytes,
      oomKills = 0,
      countsEveryKill,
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
    const peak = this.#truePeak(Math.max(memory.peakBytes ?? 0, peakBytes ?? memoryBytes));
    if (peak > 0) memory.peakBytes = peak;
    memory.peakBoundBytes = peakBoundBytes;
    if (shmBytes !== undefined) shm.peakBytes = Math.max(shm.peakBytes ?? 0, shmBytes);
    shm.used ||= shmUsed;
    // Far more shared memory than /dev/shm could hold must be of another kind.
    const short = this.#plan.shmBytes - (shmBytes ?? sharedBytes ?? 0);
    if ((shmBytes ?? sharedBytes) && short < SHM_SLACK_BYTES && short > -this.#plan.shmBytes / 10) shm.fullAt = at;
    memory.hostKills = countsEveryKill ? 0 : this.#recentHostKills(now);

    const sample = { memoryBytes, cpus: this.#cpuRate(cpuSeconds, now), diskBytes };
    state.usage = withSample(state.usage, (at - (startedAt ?? at)) / SECOND, sample);
    state.usage.peak.memoryBytes = Math.max(state.usage.peak.memoryBytes, peak);
  }

  /** A job can grow to its limit, die and lose its cgroup between two samples. The kill then shows what its peak was. */
  #truePeak(sampledBytes: number): number {
    const { evidence } = this.#journal.state;
    const { memoryBytes, docker } = this.#plan;
    // In a job with an engine of its own, the kill may have been at the limit of one of that engine's containers.
    const hasReachedLimit = reportedKills(evidence) > 0 && !evidence.memory.isBelowLimit && !docker;
    return evidence.endedAt !== undefined && hasReachedLimit && !nearLimit(sampledBytes, memoryBytes)
      ? memoryBytes
      : sampledBytes;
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
