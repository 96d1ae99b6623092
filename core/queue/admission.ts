// The first part of a dispatch pass: whose turn it is. Priority goes first, then the owner who holds least, then age.
// What an owner holds is their largest share of all hosts' CPUs, memory or GPUs. It needs no history, and nothing is
// preempted.
//
// By that rule alone, one owner's small jobs could for ever take the room that another's large job is gathering. So a job
// that has been passed over for some minutes goes first.
import { capacityOf, type Host } from "../host/host.ts";
import type { Job, Room } from "../job/job.ts";
import { timeouts } from "../limits.ts";
import { GiB } from "../units.ts";
import type { Decided } from "./decision.ts";
import { laneOf } from "./lane.ts";
import { requestOf } from "./sizing.ts";

type Amount = [cpus: number, memoryBytes: number, gpus: number];

const NOTHING: Amount = [0, 0, 0];

/** Counted as one more host, so that shares can be compared before the first instance is up. */
const A_SMALL_HOST: Amount = [1, 4 * GiB, 1];

const amountOf = ({ cpus, memoryBytes, gpus }: Room): Amount => [cpus, memoryBytes, gpus.length];
const plus = (a: Amount, b: Amount): Amount => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];

/** The least that a job will take, on a host that is not known yet. */
function leastAmountFor(job: Job): Amount {
  const { cpus, memoryBytes, gpu } = requestOf(job);
  return [cpus.min || 1, memoryBytes.min ?? 0, gpu ? (gpu.count.min ?? 1) : 0];
}

const byPriority = (a: Job, b: Job) => b.spec.priority - a.spec.priority;
const byAge = (a: Job, b: Job) => (a.id < b.id ? -1 : 1);

/** Gives each job once. The order follows the charges that are made between one job and the next. */
export class Turns {
  /** Each owner's jobs, with the next one last. */
  readonly #queues = new Map<string, Job[]>();
  readonly #held = new Map<string, Amount>();
  readonly #shares = new Map<string, number>();
  readonly #total: Amount;
  readonly #byUrgency: (a: Job, b: Job) => number;

  constructor(jobs: Job[], hosts: Host[], now: number) {
    const isOverdue = ({ passedOverAt = now }: Job) => now - passedOverAt >= timeouts.passedOverMs;
    this.#byUrgency = (a, b) => byPriority(a, b) || Number(isOverdue(b)) - Number(isOverdue(a));
    for (const job of jobs.toSorted((a, b) => this.#byUrgency(b, a) || byAge(b, a))) {
      const queue = this.#queues.get(job.owner) ?? [];
      queue.push(job);
      this.#queues.set(job.owner, queue);
    }
    this.#total = hosts.reduce(
      (sum, { health }) => (health ? plus(sum, amountOf(capacityOf(health))) : sum),
      A_SMALL_HOST,
    );
    for (const { owner, ...room } of hosts.flatMap(({ reservations }) => Object.values(reservations)))
      if (owner !== undefined) this.#add(owner, amountOf(room));
  }

  *[Symbol.iterator](): Generator<Job> {
    const shareOf = ({ owner }: Job) => this.#shares.get(owner) ?? 0;
    const goesFirst = (a: Job, b: Job) => (this.#byUrgency(a, b) || shareOf(a) - shareOf(b) || byAge(a, b)) < 0;
    for (;;) {
      let next: Job | undefined;
      for (const queue of this.#queues.values()) {
        const job = queue.at(-1);
        if (job && (!next || goesFirst(job, next))) next = job;
      }
      if (!next) return;
      this.#queues.get(next.owner)?.pop();
      yield next;
    }
  }

  /** The job has been given `room`. With no `room`, an instance is booting for it, or can be launched. */
  charge(job: Job, room?: Room): void {
    this.#add(job.owner, room ? amountOf(room) : leastAmountFor(job));
  }

  #add(owner: string, amount: Amount): void {
    const held = plus(this.#held.get(owner) ?? NOTHING, amount);
    const [cpus, memoryBytes, gpus] = this.#total;
    this.#held.set(owner, held);
    this.#shares.set(owner, Math.max(held[0] / cpus, held[1] / memoryBytes, held[2] / gpus));
  }
}

/**
 * Marks the jobs that this pass has passed over. Only the first waiting job of a lane counts, or a long queue would soon
 * go ahead of everyone.
 */
export function markPassedOver(decisions: Decided[]): void {
  const placedOn = new Map<string, Job[]>();
  const waitingLanes = new Set<string>();
  for (const { job, decision } of decisions) {
    if (decision.kind === "place") {
      const { host } = decision.placement;
      placedOn.set(host, [...(placedOn.get(host) ?? []), job]);
    }
    if (decision.kind !== "wait" || !decision.busyHost || waitingLanes.has(laneOf(job))) continue;
    waitingLanes.add(laneOf(job));
    const hasOvertaken = (other: Job) => byPriority(other, job) === 0 && other.id > job.id;
    if (placedOn.get(decision.busyHost)?.some(hasOvertaken)) decision.isPassedOver = true;
  }
}
