// The first part of a dispatch pass: whose turn it is.
//
// The team goes first that holds least for its weight. Within a team, priority goes first, then the owner who holds least,
// then age. What a team or an owner holds is their largest share of all hosts' CPUs, memory or GPUs. That needs no history,
// and nothing is preempted.
//
// By those rules alone, small jobs could for ever take the room that somebody else's large job is gathering. So a job that
// has been passed over for some minutes goes first: see passed-over.ts.
import { capacityOf, type Host } from "../host/host.ts";
import type { Job, Room } from "../job/job.ts";
import { timeouts } from "../limits.ts";
import { type Amount, amountOf, largestShare, NOTHING, plus } from "../team/amount.ts";
import { findTeam, type Team, teamNameOf } from "../team/team.ts";
import { GiB } from "../units.ts";
import { isForTeam } from "./decision.ts";
import { requestOf } from "./sizing.ts";

/** Counted as one more host, so that shares can be compared before the first instance is up. */
const A_SMALL_HOST: Amount = { cpus: 1, memoryBytes: 4 * GiB, gpus: 1, jobs: 0 };

/** The least that a job will take, on a host that is not known yet. */
function assumedAmountOf(job: Job): Amount {
  const { cpus, memoryBytes, gpu } = requestOf(job);
  return { cpus: cpus.min || 1, memoryBytes: memoryBytes.min ?? 0, gpus: gpu ? (gpu.count.min ?? 1) : 0, jobs: 1 };
}

export const capacityOfAll = (hosts: Host[]): Amount =>
  hosts.reduce((sum, { health }) => (health ? plus(sum, amountOf(capacityOf(health))) : sum), NOTHING);

export const weightOf = (teams: Team[], name: string): number => findTeam(teams, name)?.weight ?? 1;

export const isOverdue = ({ passedOverAt }: Job, now: number): boolean =>
  passedOverAt !== undefined && now - passedOverAt >= timeouts.passedOverMs;

const byPriority = (a: Job, b: Job) => b.spec.priority - a.spec.priority;
const byAge = (a: Job, b: Job) => (a.id < b.id ? -1 : 1);
const byIdleRoom = (a: Job, b: Job) => Number(!!b.keepsRoomIdle) - Number(!!a.keepsRoomIdle);
const isHeldByTeam = ({ waiting }: Job) => !!waiting && isForTeam(waiting);

/**
 * Once hosts have been emptied for a large job, or for a job on several nodes, nobody holds anything. Were an older job to
 * take some of that room then, the rest would stand idle again.
 */
const onTie = (a: Job, b: Job) =>
  Number(!!b.spec.cluster) - Number(!!a.spec.cluster) || byIdleRoom(a, b) || byAge(a, b);

interface OwnerQueue {
  held: Amount;
  /** The next one is last. */
  jobs: Job[];
}

interface TeamQueue {
  weight: number;
  held: Amount;
  owners: Map<string, OwnerQueue>;
  /** The team's overdue jobs that another has passed over. They go first, until one of the team's jobs gets room. */
  owed: Set<Job>;
}

/** Gives each job once. The order follows the charges that are made between one job and the next. */
export class Turns {
  readonly #queues = new Map<string, TeamQueue>();
  readonly #teams: Team[];
  readonly #total: Amount;
  readonly #byUrgency: (a: Job, b: Job) => number;

  constructor(jobs: Job[], hosts: Host[], teams: Team[], now: number, shareHost: (a: Job, b: Job) => boolean) {
    this.#teams = teams;
    this.#total = plus(capacityOfAll(hosts), A_SMALL_HOST);
    this.#byUrgency = (a, b) => byPriority(a, b) || Number(isOverdue(b, now)) - Number(isOverdue(a, now));
    // Room that was set aside for such a job would only go to its team's more urgent jobs, beyond the team's weight.
    const isOutranked = (job: Job) =>
      jobs.some(
        (other) =>
          byPriority(other, job) < 0 &&
          teamNameOf(other) === teamNameOf(job) &&
          !isHeldByTeam(other) &&
          shareHost(other, job),
      );
    for (const job of jobs.toSorted((a, b) => this.#byUrgency(b, a) || byIdleRoom(b, a) || byAge(b, a))) {
      const { team, owner } = this.#queuesOf(job);
      owner.jobs.push(job);
      if (job.isPassedOverByTeam && isOverdue(job, now) && !isOutranked(job)) team.owed.add(job);
    }
    for (const reservation of hosts.flatMap(({ reservations }) => Object.values(reservations)))
      if (reservation.owner !== undefined) this.#add(reservation, amountOf(reservation));
  }

  *[Symbol.iterator](): Generator<Job> {
    const weightedShare = ({ held, weight }: TeamQueue) => largestShare(held, this.#total) / weight;
    const byTeam = (a: TeamQueue, b: TeamQueue) =>
      Number(b.owed.size > 0) - Number(a.owed.size > 0) || weightedShare(a) - weightedShare(b);
    for (;;) {
      let next: { team: TeamQueue; job: Job } | undefined;
      for (const team of this.#queues.values()) {
        const job = this.#nextIn(team);
        if (job && (!next || (byTeam(team, next.team) || onTie(job, next.job)) < 0)) next = { team, job };
      }
      if (!next) return;
      const { jobs } = this.#queuesOf(next.job).owner;
      jobs.splice(jobs.lastIndexOf(next.job), 1);
      next.team.owed.delete(next.job);
      yield next.job;
    }
  }

  /** The job has been given `room`. With no `room`, an instance is booting for it, or can be launched. */
  charge(job: Job, room?: Room): void {
    this.#add(job, room ? amountOf(room) : assumedAmountOf(job));
    this.#queuesOf(job).team.owed.clear();
  }

  #nextIn({ owners, owed }: TeamQueue): Job | undefined {
    // A job that waits for one of the team's limits keeps its place, so that an owed job does not take that limit from it.
    const mayGo = (job: Job) => owed.size === 0 || owed.has(job) || isHeldByTeam(job);
    let next: { job: Job; share: number } | undefined;
    for (const { held, jobs } of owners.values()) {
      const job = jobs.findLast(mayGo);
      if (!job) continue;
      const share = largestShare(held, this.#total);
      if (!next || (this.#byUrgency(job, next.job) || share - next.share || onTie(job, next.job)) < 0)
        next = { job, share };
    }
    return next?.job;
  }

  #add(holder: { team?: string; owner?: string }, amount: Amount): void {
    for (const queue of Object.values(this.#queuesOf(holder))) queue.held = plus(queue.held, amount);
  }

  #queuesOf(holder: { team?: string; owner?: string }): { team: TeamQueue; owner: OwnerQueue } {
    const name = teamNameOf(holder);
    const team = this.#queues.get(name) ?? {
      weight: weightOf(this.#teams, name),
      held: NOTHING,
      owners: new Map(),
      owed: new Set(),
    };
    const owner = team.owners.get(holder.owner ?? "") ?? { held: NOTHING, jobs: [] };
    this.#queues.set(name, team);
    team.owners.set(holder.owner ?? "", owner);
    return { team, owner };
  }
}
