// For the jobs that no host can take now: which instances to launch, and what to tell each job. And which to end.

import { asNodeOffer } from "../cluster/groups.ts";
import { type Host, isBooting, isIdle, isLeaving } from "../host/host.ts";
import { forbidden } from "../host/rules.ts";
import type { Job, Room, Waiting } from "../job/job.ts";
import { cloudLimits } from "../limits.ts";
import { type Decided, type Decision, despiteDefect, hostsKeptBy } from "../queue/decision.ts";
import { asOutgrown } from "../queue/no-host.ts";
import { counted } from "../units.ts";
import { matchesAny } from "../wildcard.ts";
import type { CloudFleet } from "./fleet.ts";
import type { Offer } from "./instance.ts";
import { launchVerdict } from "./launch-history.ts";
import { blockOn, isUnder, slotsLeft } from "./ledger.ts";
import { describeOffer } from "./offer-name.ts";
import {
  ANYTHING,
  accepts,
  type Cloud,
  cheaperFirst,
  type Demand,
  demandOf,
  fitting,
  maxPriceOf,
  needIn,
  roomOn,
  shortlist,
} from "./offers.ts";
import { type Candidate, pack } from "./packing.ts";
import { awaitCatalogue, launching, noOffer, whileBlocked } from "./waits.ts";

export interface Launch {
  fleet: CloudFleet;
  offer: Offer;
  /** Empty for a launch that keeps the fleet at its `nodes.min`. */
  jobs: Job[];
  maxPrice: number | undefined;
}

const fleetsFor = ({ spec }: Job, { fleets }: Cloud): CloudFleet[] =>
  fleets.filter(({ name }) => spec.fleets.length === 0 || matchesAny(spec.fleets, name));

/** One pass's view of what can be launched. It counts each launch that it plans as a slot that is taken. */
export class Scaler {
  readonly launches: Launch[] = [];
  /** Hosts that are to make way, for a job that they could never hold. */
  readonly displaced: Host[] = [];
  readonly #cloud: Cloud;
  readonly #hosts: Host[];
  readonly #now: number;
  readonly #offers = new Map<string, { all: Offer[]; best: Offer[] }>();
  /** Hosts that a job further up the queue is waiting for. */
  readonly #awaited = new Set<string>();
  /** Free slots that a job on several nodes is gathering. */
  readonly #keptSlots: { fleet: CloudFleet }[] = [];
  /** Before this pass's launches. */
  readonly #left = new Map<CloudFleet, ReturnType<typeof slotsLeft>>();
  readonly #mayShareLaunch: (job: Job) => boolean;

  constructor(cloud: Cloud, hosts: Host[], now: number, mayShareLaunch = (_: Job) => true) {
    this.#mayShareLaunch = mayShareLaunch;
    this.#cloud = cloud;
    this.#hosts = hosts;
    this.#now = now;
  }

  /** The offers worth trying for the job, of every fleet, with what stands in the way of each. */
  optionsFor(job: Job) {
    const fleets = job.spec.reuseOnly
      ? []
      : fleetsFor(job, this.#cloud).filter(({ rules }) => !forbidden(job.spec, rules));
    const options = fleets.flatMap((fleet) => {
      const isFull = this.slotsLeft(fleet).inAll <= 0;
      return this.#offersIn(demandOf(job), fleet)
        .best.map((offer) => (job.spec.cluster ? asNodeOffer(fleet, offer) : offer))
        .map((offer) => ({ fleet, offer, isFull, block: this.#blockOn(fleet, offer) }));
    });
    return options.sort((a, b) => cheaperFirst(a.offer, b.offer));
  }

  /** How many offers could hold the job. */
  countOffersFor(job: Job): number {
    return fleetsFor(job, this.#cloud).reduce((sum, fleet) => sum + this.#offersIn(demandOf(job), fleet).all.length, 0);
  }

  /** The room that the job would have on the best instance that it could get. */
  needOnLaunch(job: Job): Room | undefined {
    const options = this.optionsFor(job);
    const best = options.find(({ isFull, block }) => !isFull && !block) ?? options[0];
    return best && needIn(demandOf(job), best.fleet, best.offer, roomOn(best.offer));
  }

  canLaunchFor(job: Job): boolean {
    return !launchVerdict(job, this.#now) && this.optionsFor(job).some(({ isFull, block }) => !isFull && !block);
  }

  /** `unplaced` is in the queue's order, each with what would become of it if there were no cloud. */
  decide(unplaced: Decided[], ofCluster: (decided: Decided) => Decision | undefined): Map<string, Decision> {
    const decisions = new Map<string, Decision>();
    for (const [index, { job, decision }] of unplaced.entries()) {
      if (decisions.has(job.id)) continue;
      const behind = () =>
        unplaced
          .slice(index + 1)
          .flatMap((other) => (decisions.has(other.job.id) || other.job.spec.cluster ? [] : other.job));
      const decideOne = () => {
        const forNodes = ofCluster({ job, decision });
        if (forNodes) return forNodes;
        const launch = this.#launchFor(job, behind);
        if (!launch) return this.withoutLaunch(job, decision);
        const message = `Launching ${describeOffer(launch.offer)}.`;
        const waitOf = (member: Job): Decision => ({ kind: "wait", waiting: launching(member, message) });
        for (const member of launch.jobs) decisions.set(member.id, waitOf(member));
        return waitOf(job);
      };
      decisions.set(job.id, despiteDefect(job, this.#now, decideOne));
    }
    return decisions;
  }

  keepWarm(): void {
    for (const fleet of this.#cloud.fleets) {
      const has = () =>
        this.#hosts.filter((host) => host.fleet === fleet.name && !isLeaving(host)).length +
        this.launches.filter((launch) => launch.fleet === fleet).length;
      while (has() < fleet.nodes.min && this.slotsLeft(fleet).inAll > 0) {
        const offer = this.#offersIn(ANYTHING, fleet).best.find((one) => !this.#blockOn(fleet, one, true));
        if (!offer) break;
        this.plan(fleet, offer, []);
      }
    }
  }

  #launchFor(job: Job, behind: () => Job[]): Launch | undefined {
    const first = !launchVerdict(job, this.#now) && this.optionsFor(job).find(({ isFull, block }) => !isFull && !block);
    if (!first) return undefined;
    const { fleet, offer } = first;
    const others = behind().flatMap((other): Candidate[] => {
      const mayUse =
        fleetsFor(other, this.#cloud).includes(fleet) && !other.spec.reuseOnly && !forbidden(other.spec, fleet.rules);
      const alone =
        mayUse &&
        this.#mayShareLaunch(other) &&
        !launchVerdict(other, this.#now) &&
        this.#offersIn(demandOf(other), fleet).best[0];
      return alone ? [{ job: other, demand: demandOf(other), alone }] : [];
    });
    // In a shortage only the shortlist is tried, since every larger type could take longer than the shortage is remembered.
    const { all, best } = this.#offersIn(demandOf(job), fleet);
    const offers = (job.launches.shortages < cloudLimits.typesTried ? all : best).filter(
      (one) => !this.#blockOn(fleet, one),
    );
    const isScarce = others.length >= this.slotsLeft(fleet).inAll;
    const packed = pack({ job, demand: demandOf(job), alone: offer }, others, offers, fleet, isScarce);
    return this.plan(
      fleet,
      packed.offer,
      packed.members.map((member) => member.job),
    );
  }

  plan(fleet: CloudFleet, offer: Offer, jobs: Job[]): Launch {
    const maxPrice = maxPriceOf(fleet.instance, ...jobs.map(({ spec }) => spec.instance));
    const launch = {
      fleet,
      offer,
      jobs,
      maxPrice: Number.isFinite(maxPrice) ? maxPrice : undefined,
    };
    this.launches.push(launch);
    return launch;
  }

  withoutLaunch(job: Job, otherwise: Decision, mayUse = (_: CloudFleet) => true): Decision {
    const cloud = this.#cloud;
    const fleets = fleetsFor(job, cloud);
    // A host that will have room is waited for, for as long as it takes.
    const isBusy = otherwise.kind === "wait" && otherwise.waiting.reason !== "out_of_service";
    if (otherwise.kind === "wait") this.noteAwaited(hostsKeptBy(otherwise));
    if (fleets.length === 0 || isBusy) return otherwise;
    const verdict = launchVerdict(job, this.#now);
    if (verdict) return { kind: "refuse", verdict };
    if (!cloud.catalogue && !job.spec.reuseOnly) return awaitCatalogue(job, cloud.ledger, this.#now);

    const options = this.optionsFor(job).filter(({ fleet }) => mayUse(fleet));
    const full = options.find(({ block }) => !block)?.fleet;
    if (full) return { kind: "wait", waiting: this.#makeWayIn(full) };
    const blocks = options.flatMap(({ block }) => block ?? []);
    if (blocks.length > 0) {
      const holders = this.#hosts.filter(
        ({ instance }) => instance?.id && blocks.some((block) => isUnder(block, instance)),
      );
      if (!holders.some((host) => this.#isGoing(host) && isIdle(host)))
        this.displaced.push(...this.#spare(holders).filter(isIdle).slice(0, 1));
      return whileBlocked(job, blocks, holders.length > 0, this.#now);
    }
    if (otherwise.kind !== "refuse" || otherwise.verdict.reason === "no_capacity") return otherwise;
    const refusal = noOffer(job, demandOf(job), fleets, cloud, otherwise.verdict);
    const isAboutPrice = refusal.evidence.maxPrice !== undefined;
    if (isAboutPrice && cloud.catalogue?.arePricesAwaited) return awaitCatalogue(job, cloud.ledger, this.#now);
    return { kind: "refuse", verdict: asOutgrown(job, refusal) };
  }

  /** An idle host goes at once. Failing that, the least busy takes no more jobs, or small ones could starve this one. */
  #makeWayIn(fleet: CloudFleet): Waiting {
    const { inTheWay, cap } = this.#capOn(fleet, 1);
    const [next] = this.#spare(inTheWay);
    if (next && !inTheWay.some((host) => this.#isGoing(host) && (isIdle(host) || !isIdle(next))))
      this.displaced.push(next);
    return { reason: "busy", message: `Waiting for an instance to end. ${cap}, and none of them suits this job.` };
  }

  /** Keeps the free slots from later jobs, and has other instances make way until `count` will be free. Says what the cap is. */
  gatherSlots(fleet: CloudFleet, count: number): string {
    const { inTheWay, cap } = this.#capOn(fleet, count);
    const free = Math.max(0, this.slotsLeft(fleet).inAll);
    const coming = inTheWay.filter((host) => this.#isGoing(host)).length;
    this.displaced.push(...this.#spare(inTheWay).slice(0, Math.max(0, count - free - coming)));
    this.#keptSlots.push(...Array.from({ length: Math.min(free, count) }, () => ({ fleet })));
    return cap;
  }

  /** A job further up the queue is waiting for these hosts, so they make way for no other. */
  noteAwaited(hostNames: string[]): void {
    for (const name of hostNames) this.#awaited.add(name);
  }

  /** The cap that keeps the fleet from `count` more instances, and the instances that count toward it. */
  #capOn(fleet: CloudFleet, count: number): { inTheWay: Host[]; cap: string } {
    const isFleetsCap = this.slotsLeft(fleet).inFleet < count;
    const inTheWay = this.#hosts.filter((host) => host.instance && (!isFleetsCap || host.fleet === fleet.name));
    const verb = count > 1 ? "has a" : "is at its";
    const cap = isFleetsCap
      ? `${fleet.name} ${verb} limit of ${counted(fleet.nodes.max ?? 0, "instance")}`
      : `The stack ${verb} limit of ${counted(this.#cloud.maxInstances, "instance")} (maxInstances)`;
    return { inTheWay, cap };
  }

  #isGoing(host: Host): boolean {
    return isLeaving(host) || this.displaced.includes(host);
  }

  /** The hosts that could make way, the least busy first. */
  #spare(hosts: Host[]): Host[] {
    const load = (host: Host) => Object.keys(host.reservations).length;
    return hosts
      .filter((host) => !isBooting(host) && !this.#isGoing(host) && !this.#awaited.has(host.name))
      .sort((a, b) => load(a) - load(b));
  }

  #offersIn(demand: Demand, fleet: CloudFleet) {
    const key = JSON.stringify([demand, fleet.name]);
    const known = this.#offers.get(key);
    if (known) return known;
    const all = fitting(demand, fleet, this.#cloud, (offer) => accepts(demand, fleet, offer));
    const found = { all, best: shortlist(demand, fleet, all) };
    this.#offers.set(key, found);
    return found;
  }

  slotsLeft(fleet: CloudFleet) {
    const left = this.#left.get(fleet) ?? slotsLeft(this.#cloud.ledger, fleet, this.#cloud.maxInstances);
    this.#left.set(fleet, left);
    const taken = [...this.launches, ...this.#keptSlots];
    const inFleet = left.inFleet - taken.filter((slot) => slot.fleet === fleet).length;
    return { inFleet, inAll: Math.min(inFleet, left.inStack - taken.length) };
  }

  #blockOn({ name }: CloudFleet, offer: Offer, isWarm = false) {
    return blockOn(this.#cloud.ledger, name, offer, isWarm, this.#now);
  }
}
