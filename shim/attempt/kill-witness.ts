// Keeps an attempt's evidence about kills for memory: who reported one, whether it really was in this job, and whose memory ran out.
import type { Clock } from "../../core/clock.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { formatSize, SECOND } from "../../core/units.ts";
import { type OomSource, oomKills } from "../../core/verdict/evidence.ts";
import type { Measurement, Sandbox } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import type { Journal } from "./journal.ts";

/** A kill elsewhere on the host says something about the job's own death only if it came this close to it. */
const LAST_MOMENTS_MS = 1 * SECOND;
/** The kernel announces that memory has run out before it picks a victim. It has counted the kill within this time. */
const KILL_FOLLOWS_MS = 1 * SECOND;

export interface Witnessed {
  journal: Journal;
  plan: Plan;
  sandbox: Pick<Sandbox, "showsNoKillAtLimit">;
  clock: Clock;
  hostOomKills(): number | undefined;
}

export class KillWitness {
  readonly #attempt: Witnessed;
  #hostKills: { total: number | undefined; latest: number; at: number };

  constructor(attempt: Witnessed) {
    this.#attempt = attempt;
    this.#hostKills = { total: attempt.hostOomKills(), latest: 0, at: 0 };
  }

  get hasSeenKill(): boolean {
    return oomKills(this.#attempt.journal.state.evidence) > 0;
  }

  /** Takes a source's count of the kills so far. */
  hear(source: OomSource, kills: number, at = this.#attempt.clock.now()): void {
    const { journal, plan, sandbox } = this.#attempt;
    const { memory } = journal.state.evidence;
    if (!this.#isNew(source, kills, at)) return;
    const isNews = kills > oomKills(journal.state.evidence);
    const isFlagOfKnownKill = source === "engine_flag" && this.hasSeenKill;
    memory.kills[source] = kills;
    memory.firstKillAt = Math.min(memory.firstKillAt ?? at, at);
    if (source === "engine_event") memory.lastEventAt = at;
    // The cause is looked into at once, since the cgroup that shows it may be gone by the time that the job has ended.
    if (!isFlagOfKnownKill) memory.isBelowLimit = sandbox.showsNoKillAtLimit();
    if (!isNews) return;
    const message = memory.isBelowLimit
      ? "The host ran out of memory."
      : `A process was killed at the ${formatSize(plan.memoryBytes)} memory limit.`;
    journal.note("oom", message, at);
    void journal.publish();
  }

  /** Takes what a sample of the job's cgroups has shown. */
  record({ oomKills = 0, countsEveryKill, hasNoKillSoFar }: Measurement, at: number): void {
    const { journal, clock } = this.#attempt;
    const { memory } = journal.state.evidence;
    this.hear("cgroup", oomKills, at);
    const hasWaitedForKill = clock.now() - (memory.lastEventAt ?? Number.POSITIVE_INFINITY) >= KILL_FOLLOWS_MS;
    if (hasNoKillSoFar && memory.kills.engine_event && hasWaitedForKill) this.#dismissEvents();
    const hostKills = this.#recentHostKills();
    memory.hostKills = countsEveryKill ? 0 : hostKills;
  }

  #isNew(source: OomSource, kills: number, at: number): boolean {
    const { memory } = this.#attempt.journal.state.evidence;
    // The engine's events have no count, and it sends them all again to a shim that has restarted.
    if (source === "engine_event") return at > (memory.lastEventAt ?? Number.NEGATIVE_INFINITY);
    // The engine sets its flag at the first event, and leaves it set. So the flag falls with the events that were dismissed.
    if (source === "engine_flag" && memory.lastEventAt !== undefined && !this.hasSeenKill) return false;
    return kills > (memory.kills[source] ?? 0);
  }

  /**
   * When a cgroup above the jobs runs out of memory on cgroup v1, the engine sends its event for every container below that
   * cgroup, and not only for the victim. This job's cgroup has counted no kill since then, so the victim was elsewhere.
   */
  #dismissEvents(): void {
    const { journal } = this.#attempt;
    const { evidence, timeline } = journal.state;
    Object.assign(evidence.memory, { kills: {}, firstKillAt: undefined, isBelowLimit: undefined });
    for (const event of timeline) if (event.kind === "oom") event.kind = "note";
    journal.note("note", "The engine had reported that memory ran out, but the kernel killed nothing in this job.");
    void journal.publish();
  }

  #recentHostKills(): number {
    const { clock, hostOomKills } = this.#attempt;
    const [now, total, before] = [clock.now(), hostOomKills(), this.#hostKills.total];
    if (total !== undefined && before !== undefined && total > before) {
      this.#hostKills = { total, latest: total - before, at: now };
    }
    return now - this.#hostKills.at <= LAST_MOMENTS_MS + timing.lateOomMs ? this.#hostKills.latest : 0;
  }
}
