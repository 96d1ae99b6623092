// Part of admission: whether a job's team may hold more. A job that a limit or a budget holds gets no room, has none set
// aside, and has nothing launched for it.

import { childIdOf } from "../array/ids.ts";
import type { Host } from "../host/host.ts";
import { attemptIdOf, type Job, type Room } from "../job/job.ts";
import { nodeCountOf } from "../spec/job-spec.ts";
import {
  type Amount,
  amountOf,
  describeAmount,
  describeValue,
  largerOf,
  less,
  MEASURES,
  NOTHING,
  plus,
  times,
} from "../team/amount.ts";
import { type Spending, whyOverBudget } from "../team/budget.ts";
import { type Excess, Holdings, type Holds, type WantedHold } from "../team/holds.ts";
import { isPaused, leastAmountOf, whyBeyondLimits } from "../team/rules.ts";
import { findTeam, hasLimits, type Team, teamNameOf } from "../team/team.ts";
import { verdictOf } from "../verdict/verdict.ts";
import { isOverdue } from "./admission.ts";
import type { Decision, Wait } from "./decision.ts";
import type { Fit, Prospects } from "./host-room.ts";
import { asOutgrown } from "./no-host.ts";
import { hasOvertaken } from "./passed-over.ts";
import { requestOf } from "./sizing.ts";

/** What a pass knows of teams. The maps are by a team's name, and need only have the teams whose jobs the pass has read. */
export interface Sharing {
  teams: Team[];
  holds: Map<string, Holds>;
  spending: Map<string, Spending>;
  /** For each team that has a record which cannot be read, the error. */
  unreadable: Map<string, Error>;
}

export const NO_TEAMS: Sharing = { teams: [], holds: new Map(), spending: new Map(), unreadable: new Map() };

/** The first job in this pass that a limit has held. */
interface FirstHeld {
  job: Job;
  excess: Excess;
  wait: Wait;
}

const nextAttemptOf = ({ id, placements }: Job) => attemptIdOf(id, placements + 1);

const nodesOf = ({ spec }: Job) => nodeCountOf(spec);

/** Rank 0 is admitted for all the ranks, and each of them gets a hold of its own. */
const nextAttemptsOf = (job: Job) =>
  job.spec.cluster
    ? Array.from({ length: nodesOf(job) }, (_, rank) =>
        nextAttemptOf({ ...job, id: childIdOf(job.parent ?? job.id, rank) }),
      )
    : [nextAttemptOf(job)];

export class TeamLimits {
  /** For each job that has been given room or a launch. They must be written before either is carried out. */
  readonly wantedHolds = new Map<string, WantedHold[]>();
  readonly #sharing: Sharing;
  readonly #hosts: Host[];
  readonly #now: number;
  readonly #holdings = new Map<string, Holdings>();
  readonly #admitted = new Map<string, Amount>();
  /** Both are by `limitKey`. */
  readonly #takers = new Map<string, Job[]>();
  readonly #firstHeld = new Map<string, FirstHeld>();

  constructor(sharing: Sharing, hosts: Host[], now: number) {
    this.#sharing = sharing;
    this.#hosts = hosts;
    this.#now = now;
  }

  appliesTo(job: Job): boolean {
    const team = this.#teamOf(job);
    return !!team && (hasLimits(team) || !!team.budget);
  }

  /** A job that asks for a total of GPU memory needs more cards on some hosts, and may be within its limits only on others. */
  narrow(job: Job, prospects: Prospects): Prospects {
    const team = requestOf(job).gpu && this.#teamOf(job);
    if (!team) return prospects;
    const isWithin = ({ need }: Fit) => !whyBeyond(job, team, cutToLimits(job, need, team));
    const fits = prospects.fits.filter(isWithin);
    return fits.length > 0 ? { ...prospects, fits, inService: prospects.inService.filter(isWithin) } : prospects;
  }

  /** Gives the room that the job may have in place of `need`, or else what becomes of it. */
  admit(job: Job, need: Room): Room | Decision {
    const team = this.#teamOf(job);
    if (!team) return need;
    // The pass reports this as a defect on the job, and goes on with the other teams' jobs.
    if (this.#sharing.unreadable.has(team.name)) throw this.#sharing.unreadable.get(team.name);
    let room = cutToLimits(job, need, team);
    // The job has grown, or a limit has been lowered since it was submitted.
    const beyond = whyBeyond(job, team, room);
    if (beyond) return { kind: "refuse", verdict: neverWithin(job, beyond), isFinal: true };
    const overBudget = whyOverBudget(team, this.#sharing.spending.get(team.name), this.#now);
    if (overBudget) return { kind: "wait", waiting: { reason: "budget", message: overBudget } };
    if (!hasLimits(team)) return need;

    const holdings = this.#holdingsOf(team);
    const stillToHold = (wanted: Amount, attemptId: string) =>
      largerOf(less(wanted, holdings.heldBy(attemptId) ?? NOTHING), NOTHING);
    const inAll = (wanted: Amount) =>
      nextAttemptsOf(job)
        .slice(1)
        .reduce((sum, attemptId) => plus(sum, stillToHold(wanted, attemptId)), wanted);
    const excessWith = (wanted: Room) => holdings.excessWith(nextAttemptOf(job), job.owner, inAll(amountOf(wanted)));
    const own = holdings.heldBy(nextAttemptOf(job));
    // An instance was launched on a guess at the job's size there. It must not be left idle for the difference.
    if (own && excessWith(room)) room = cutDown(job, room, own);
    const excess = excessWith(room);
    if (excess) return this.#hold(job, team, excess, inAll(amountOf(room)));
    const ahead = own
      ? undefined
      : limitKeysOf(job, amountOf(room))
          .map((key) => this.#firstHeld.get(key))
          .find((first) => first && this.#goesFirst(first, job));
    if (ahead) return waitFor(team, ahead.excess, "the rest is set aside for a larger job ahead of this one");
    this.#admitted.set(job.id, amountOf(room));
    return room;
  }

  /** The job gets what it was admitted with: on `hosts`, or else on instances that are still to come. */
  take(job: Job, hosts: string[]): void {
    const [team, amount] = [this.#teamOf(job), this.#admitted.get(job.id)];
    if (!team || !amount) return;
    const { id: jobId, owner } = job;
    for (const key of limitKeysOf(job, amount)) {
      const held = this.#firstHeld.get(key);
      if (held) held.wait.passedOverBy = "owner";
      this.#takers.set(key, [...(this.#takers.get(key) ?? []), job]);
    }
    const wanted = nextAttemptsOf(job).map((attemptId, rank) => {
      this.#holdingsOf(team).add(attemptId, owner, amount);
      return { jobId, attemptId, team: team.name, hold: { ...amount, owner, host: hosts[rank], at: this.#now } };
    });
    this.wantedHolds.set(jobId, wanted);
  }

  /** Whether the job may share a launch that is made for another. */
  mayShareLaunch(job: Job): boolean {
    const team = this.#teamOf(job);
    return !team || !hasLimits(team) || this.wantedHolds.has(job.id);
  }

  #hold(job: Job, team: Team, excess: Excess, need: Amount): Wait {
    const { measure } = excess;
    const isUnstated = measure === "memoryBytes" && requestOf(job).memoryBytes.max === undefined;
    const needs = `the job needs ${describeValue(measure, need[measure])}${isUnstated ? ", since its resources.memory is left open" : ""}`;
    const wait = waitFor(team, excess, measure === "jobs" ? "" : needs);
    const key = limitKey(job, excess);
    if (this.#firstHeld.has(key)) return wait;
    this.#firstHeld.set(key, { job, excess, wait });
    if (this.#takers.get(key)?.some((other) => hasOvertaken(other, job))) wait.passedOverBy = "owner";
    return wait;
  }

  /** Smaller jobs may use what is left of a limit for some minutes. After that they could starve the job that it holds. */
  #goesFirst({ job: held }: FirstHeld, job: Job): boolean {
    return held.spec.priority > job.spec.priority || isOverdue(held, this.#now);
  }

  #teamOf(job: Job): Team | undefined {
    return findTeam(this.#sharing.teams, teamNameOf(job));
  }

  #holdingsOf(team: Team): Holdings {
    const { name } = team;
    const holdings = this.#holdings.get(name) ?? new Holdings(team, this.#sharing.holds.get(name) ?? {}, this.#hosts);
    this.#holdings.set(name, holdings);
    return holdings;
  }
}

const limitKey = (job: Job, { scope, measure }: Pick<Excess, "scope" | "measure">) =>
  JSON.stringify([teamNameOf(job), measure, scope === "member" && job.owner]);

/** The limits of which the job would take a part. */
const limitKeysOf = (job: Job, need: Amount) =>
  MEASURES.filter((measure) => need[measure] > 0).flatMap((measure) =>
    (["team", "member"] as const).map((scope) => limitKey(job, { scope, measure })),
  );

/** A job that leaves its CPUs or its memory open gets a share of its host, which need not be more than `most`. */
function cutDown(job: Job, room: Room, most: Partial<Amount>): Room {
  const least = leastAmountOf(requestOf(job));
  const cut = (measure: "cpus" | "memoryBytes") =>
    Math.min(room[measure], Math.max(least[measure], most[measure] ?? Number.POSITIVE_INFINITY));
  return { ...room, cpus: cut("cpus"), memoryBytes: cut("memoryBytes") };
}

function cutToLimits(job: Job, room: Room, { limits, memberLimits }: Team): Room {
  const forEachNode = ({ cpus, memoryBytes }: Partial<Amount>) => ({
    cpus: cpus && Math.floor((1000 * cpus) / nodesOf(job)) / 1000,
    memoryBytes: memoryBytes && Math.floor(memoryBytes / nodesOf(job)),
  });
  return cutDown(job, cutDown(job, room, forEachNode(limits)), forEachNode(memberLimits));
}

/** Each node counts as a job. A limit of no jobs only pauses the team. */
function whyBeyond(job: Job, team: Team, room: Room): string | undefined {
  const inAll = times(amountOf(room), nodesOf(job));
  return whyBeyondLimits(team, isPaused(team) ? { ...inAll, jobs: 0 } : inAll);
}

function waitFor({ name }: Team, { scope, measure, most, inUse }: Excess, more: string): Wait {
  const holder = scope === "team" ? `the team ${name}` : `each member of the team ${name}`;
  const used = `${describeValue(measure, inUse)} ${inUse === 1 || measure === "memoryBytes" ? "is" : "are"} in use${more && `, and ${more}`}`;
  const message = `Waiting, because ${holder} has a limit of ${describeAmount(measure, most)}. ${used}.`;
  return { kind: "wait", waiting: { reason: "limit", message } };
}

function neverWithin(job: Job, why: string) {
  const hint = "Ask for less in resources, or ask an admin to raise the team's limit.";
  const verdict = verdictOf("unschedulable", "schedule", `The job could never fit within its team's limits: ${why}.`, {
    hint,
    evidence: { team: teamNameOf(job) },
  });
  return { ...asOutgrown(job, verdict), hint };
}
