// Keeps an attempt's evidence about kills for memory: who reported one, whether it really was in this job, and whose memory ran out.
import type { Clock } from "../../core/clock.ts";
import type { Plan } from "../../core/protocol/protocol.ts";
import { formatSize, SECOND } from "../../core/units.ts";
import { sentences } from "../../core/verdict/case.ts";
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
  sandbox: Pick<Sandbox, "rulesOutMemoryLimit">;
  clock: Clock;
  hostOomKills(): number | undefined;
}

export class KillWitness {
  readonly #attempt: Witnessed;
  #hostKills: { total: number | undefined; latest: number; at: number };
  /** This shim has found the job's cgroup with no kill, and has been listening for events ever since. */
  #hasSeenJobUnharmed = false;
  /** An earlier shim started the job, and this one has yet to read the counts that have built up since. */
  #isCatchingUp: boolean;

  constructor(attempt: Witnessed) {
    this.#attempt = attempt;
    this.#isCatchingUp = attempt.journal.state.step === "running";
    this.#hostKills = { total: attempt.hostOomKills(), latest: 0, at: 0 };
  }

  get hasSeenKill(): boolean {
    return oomKills(this.#attempt.journal.state.evidence) > 0;
  }

  /** Takes a source's count of the kills so far. */
  hear(source: OomSource, kills: number, at = this.#attempt.clock.now()): void {
    const { journal, sandbox } = this.#attempt;
    const { evidence } = journal.state;
    const { memory } = evidence;
    const knownKills = oomKills(evidence);
    const isTimeKnown = source !== "cgroup" || !this.#isCatchingUp;
    if (this.#isNew(source, kills, at)) {
      memory.kills[source] = kills;
      if (isTimeKnown) memory.firstKillAt = Math.min(memory.firstKillAt ?? at, at);
      if (source === "engine_event") memory.lastEventAt = at;
    }
    // The last answer is kept, since the cgroup that gave it may be gone by the time that the job has ended.
    if (this.hasSeenKill) memory.isBelowLimit = sandbox.rulesOutMemoryLimit() ?? memory.isBelowLimit;
    if (oomKills(evidence) === knownKills) return;
    journal.note("oom", sentences(this.#describeKill(source), !isTimeKnown && "The shim was not running then."), at);
    void journal.publish();
  }

  /** Takes what a sample of the job's cgroups has shown. */
  record({ oomKills = 0, countsEveryKill, hasNoKillSoFar }: Measurement, at: number): void {
    const { journal, clock } = this.#attempt;
    const { memory } = journal.state.evidence;
    this.hear("cgroup", oomKills, at);
    this.#isCatchingUp = false;
    this.#hasSeenJobUnharmed ||= !!hasNoKillSoFar;
    const hasWaitedForKill = clock.now() - (memory.lastEventAt ?? Number.POSITIVE_INFINITY) >= KILL_FOLLOWS_MS;
    if (hasNoKillSoFar && memory.kills.engine_event && hasWaitedForKill) this.#dismissEvents();
    const hostKills = this.#recentHostKills();
    memory.hostKills = countsEveryKill ? 0 : hostKills;
  }

  #isNew(source: OomSource, kills: number, at: number): boolean {
    const { memory } = this.#attempt.journal.state.evidence;
    // The engine's events have no count, and it sends the recent ones again to a shim that has restarted.
    if (source === "engine_event") return at > (memory.lastEventAt ?? Number.NEGATIVE_INFINITY);
    if (source === "engine_flag" && this.#isFlagLeftOver()) return false;
    return kills > (memory.kills[source] ?? 0);
  }

  /**
   * The engine sets its flag at the first event and leaves it set, so the flag falls with the events that were dismissed.
   * However, it may be the only trace of a later kill at the job's limit, if that came while no shim was listening.
   */
  #isFlagLeftOver(): boolean {
    const { journal, sandbox } = this.#attempt;
    const hasDismissedEvents = journal.state.evidence.memory.lastEventAt !== undefined && !this.hasSeenKill;
    return hasDismissedEvents && (this.#hasSeenJobUnharmed || !!sandbox.rulesOutMemoryLimit());
  }

  #describeKill(source: OomSource): string {
    const { journal, plan } = this.#attempt;
    if (journal.state.evidence.memory.isBelowLimit) return "The host ran out of memory.";
    const limit = formatSize(plan.memoryBytes);
    // An event may yet be dismissed.
    return source === "engine_event"
      ? `The engine reported a kill for memory. The job's limit is ${limit}.`
      : `A process was killed at the ${limit} memory limit.`;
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
    journal.note("note", "The kernel has killed nothing in this job, so the shortage hit something else on the host.");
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
