// Decides, for each queued job in order of priority and age, where it runs or why it does not.

import type { LaunchFault } from "./cloud/faults.ts";
import { expectedHealth, type Instance } from "./cloud/instance.ts";
import { accepts, type Cloud, hasTags } from "./cloud/offers.ts";
import { overdue } from "./cloud/scale-in.ts";
import { type Launch, Scaler, wishOf } from "./cloud/scaling.ts";
import { awaitBoot } from "./cloud/waits.ts";
import {
  capacityOf,
  freeRoom,
  type Host,
  holds,
  isBooting,
  isIdle,
  isLeaving,
  LOCAL_FLEET,
  machineOf,
  minus,
  outOfService,
  rulesOf,
} from "./host.ts";
import { canonicalImage } from "./image.ts";
import type { Job, Rental, Room, Waiting } from "./job.ts";
import type { Health, RuntimeName } from "./protocol.ts";
import { awaitService, notAllowed, refusal } from "./refusal.ts";
import { allowsVolume, forbidden } from "./rules.ts";
import { describeRoom, needOn, requestOf } from "./sizing.ts";
import { whyContainer } from "./spec/job-spec.ts";
import { rankOf } from "./table.ts";
import type { Verdict } from "./verdict.ts";

export interface Placement {
  host: string;
  fleet: string;
  runtime: RuntimeName;
  reserved: Room;
  diskLimitBytes?: number;
  defaultImage?: string;
  skippedVolumes: number[];
  instance?: Rental;
}

export type Decision =
  | {
      kind: "place";
      placement: Placement;
    } /** `fault` is what keeps it from an instance, `host` is booting for it, and `busyHost` is to have room. */
  | { kind: "wait"; waiting: Waiting; fault?: LaunchFault; host?: string; busyHost?: string }
  | { kind: "refuse"; verdict: Verdict };

/** A host, as the pass goes on. */
interface Slot {
  host: Host;
  health: Health;
  /** Not reserved. */
  free: Room;
  /** Not reserved, and not kept for a job that waits further up the queue. */
  open: Room;
  idle: boolean;
  /** By job id: the needs of the jobs that it was launched for, until their turn comes. */
  promised: Map<string, Room>;
}

interface Fit {
  slot: Slot;
  need: Room;
}

export interface Pass {
  decisions: { job: Job; decision: Decision }[];
  launches: Launch[];
  /** Instances to end, if they are still as they were read. */
  endings: Host[];
}

export function planPass(jobs: Job[], allHosts: Host[], cloud: Cloud | undefined, now: number): Pass {
  const hosts = oneForEachMachine(allHosts);
  const slots = hosts.flatMap((host): Slot[] => {
    // A host that is booting counts as room, so that nothing more is launched for the jobs that it will take.
    const health =
      host.instance && isBooting(host) ? expectedHealth(host.instance, host.instance.diskBytes) : host.health;
    if (!health) return [];
    const free = freeRoom(host, health);
    const promised = new Map<string, Room>();
    for (const job of jobs.filter(
      ({ id, waiting }) => waiting?.reason === "launching" && host.instance?.jobIds.includes(id),
    )) {
      const need = needOn(requestOf(job), health, [...promised.values()].reduce(minus, free).gpus);
      if (need) promised.set(job.id, need);
    }
    return [{ host, health, free, open: free, idle: isIdle(host), promised }];
  });
  const scaler = cloud && new Scaler(cloud, allHosts, now);
  const decisions = jobs
    .filter((job) => job.state === "queued" && !(job.waiting?.reason === "backoff" && now < job.waitingSince))
    .toSorted((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1))
    .map((job): Pass["decisions"][number] => {
      for (const { promised } of slots) promised.delete(job.id);
      const named = hostsFor(job, hosts, cloud);
      const willing = new Set(named.filter((host) => !forbidden(job.spec, rulesOf(host))));
      if (named[0] && willing.size === 0) {
        return { job, decision: { kind: "refuse", verdict: notAllowed(job, named[0].fleet, rulesOf(named[0])) } };
      }
      const allowed = slots.filter(({ host }) => willing.has(host));
      return { job, decision: decide(job, allowed, [...willing], () => !!scaler?.canLaunchFor(job), now) };
    });
  if (!cloud || !scaler) return { decisions, launches: [], endings: [] };

  const hostIn = (decision: Decision) =>
    decision.kind === "place" ? decision.placement.host : decision.kind === "wait" ? decision.host : undefined;
  const revised = scaler.decide(decisions.filter(({ decision }) => !hostIn(decision)));
  scaler.keepWarm();
  const wanted = new Set(decisions.flatMap(({ decision }) => hostIn(decision) ?? []));
  return {
    decisions: decisions.map(({ job, decision }) => ({ job, decision: revised.get(job.id) ?? decision })),
    launches: scaler.launches,
    endings: [
      ...new Set([
        ...scaler.displaced.filter(({ name }) => !wanted.has(name)),
        ...overdue(allHosts, wanted, cloud, now),
      ]),
    ],
  };
}

/** The hosts that are of a fleet and a kind that the job may use. */
export function hostsFor(job: Job, hosts: Host[], cloud: Cloud | undefined): Host[] {
  const { fleets } = job.spec;
  const onlyLocal = hosts.every(({ fleet }) => fleet === LOCAL_FLEET);
  const wish = wishOf(job);
  return hosts.filter(({ fleet, instance }) => {
    if (fleets.length > 0 ? !fleets.includes(fleet) : !onlyLocal && fleet === LOCAL_FLEET) return false;
    const own = cloud?.fleets.find(({ name }) => name === fleet);
    return !instance || (!!own && accepts(wish, own, instance) && hasTags(wish, instance.tags));
  });
}

/** The hosts that are staying. One stands for each machine, with all that is reserved there under any name. */
function oneForEachMachine(hosts: Host[]): Host[] {
  const machines = new Map<string, Host>();
  const unfitness = (host: Host) => (isLeaving(host) ? 2 : outOfService(host) ? 1 : 0);
  for (const host of hosts.toSorted((a, b) => unfitness(a) - unfitness(b))) {
    const first = machines.get(machineOf(host)) ?? host;
    machines.set(machineOf(host), { ...first, reservations: { ...first.reservations, ...host.reservations } });
  }
  return [...machines.values()].filter((host) => !isLeaving(host));
}

export const runtimeOn = ({ spec }: Job, host: Host): RuntimeName =>
  !whyContainer(spec) && host.fleet === LOCAL_FLEET ? "process" : "docker";

const unpromised = ({ open, promised }: Slot): Room => [...promised.values()].reduce(minus, open);

function decide(job: Job, slots: Slot[], hosts: Host[], canLaunch: () => boolean, now: number): Decision {
  const request = requestOf(job);
  const fits = slots.flatMap((slot): Fit[] => {
    const need = needOn(request, slot.health, unpromised(slot).gpus);
    return need && couldHold(slot, need, runtimeOn(job, slot.host)) ? [{ slot, need }] : [];
  });
  const inService = fits.filter(({ slot }) => isBooting(slot.host) || !outOfService(slot.host));
  if (inService.length === 0) {
    // A host that has never reported may turn out to be large enough. One that has failed to is a last hope only.
    const unknown = hosts.filter(
      ({ health, enrolment, instance }) => !health && !instance && (!enrolment?.error || slots.length === 0),
    );
    const away = [...fits.map(({ slot }) => slot.host), ...unknown];
    return away.length > 0 ? awaitService(job, away, now) : { kind: "refuse", verdict: refusal(job, hosts) };
  }

  const ready = inService.filter(({ slot, need }) => holds(unpromised(slot), need));
  const best = ready.length > 0 ? least(ready, (fit) => cost(job, fit)) : least(inService, shortfall);
  const { slot, need } = best;
  // A job that must wait keeps its need on the host nearest to having it, so that later jobs cannot starve it.
  if (ready.length > 0 || !canLaunch()) slot.open = minus(slot.open, need);
  if (ready.length === 0) return { kind: "wait", waiting: waitingOn(job, best), busyHost: slot.host.name };

  slot.free = minus(slot.free, need);
  slot.idle = false;
  const { name, fleet, instance } = slot.host;
  if (isBooting(slot.host)) return { kind: "wait", waiting: awaitBoot(job, slot.host), host: name };
  const runtime = runtimeOn(job, slot.host);
  const rules = rulesOf(slot.host);
  const placement = {
    host: name,
    fleet,
    runtime,
    reserved: need,
    diskLimitBytes: request.diskBytes.max,
    instance: instance && rentalOf(instance, need, capacityOf(slot.health)),
    defaultImage: job.spec.image ? undefined : rules.default_image,
    skippedVolumes: job.spec.volumes.flatMap((volume, index) => (allowsVolume(rules, volume) ? [] : index)),
  };
  return { kind: "place", placement };
}

function rentalOf({ id, type, market, zone, price }: Instance, need: Room, whole: Room): Rental {
  const share = Math.max(
    need.cpus / whole.cpus,
    need.memoryBytes / whole.memoryBytes,
    need.gpus.length / (whole.gpus.length || 1),
  );
  return { id, type, market, zone, price, share: Number(share.toFixed(4)) };
}

/** Whether the host could take the job once it is in service and its other jobs have gone. */
function couldHold({ host, health, idle }: Slot, need: Room, runtime: RuntimeName): boolean {
  const capacity = capacityOf(health);
  // How much disk a busy or ailing host will have is only known when it is well and empty.
  const diskBytes = idle && !outOfService(host) ? capacity.diskBytes : health.disk.totalBytes;
  const offered = health.runtimes.includes(runtime) || health.problem?.kind === "engine";
  return offered && holds({ ...capacity, diskBytes }, need);
}

/** Lower is better: take a host that is up, then spare the GPU hosts, then prefer one that has the image, then the emptiest. */
function cost({ id, spec }: Job, { slot, need }: Fit): number {
  const wastesGpus = slot.health.gpus.length > 0 && need.gpus.length === 0;
  const hasImage = spec.image !== undefined && slot.health.images.includes(canonicalImage(spec.image));
  // Instances are filled one by one instead, so that the rest fall idle and end.
  const spread = (slot.open.cpus / slot.health.cpus) * (slot.host.instance ? 1 : -1);
  const isAnothers = !slot.host.instance?.jobIds.includes(id);
  return (isBooting(slot.host) ? (isAnothers ? 32 : 16) : 0) + (wastesGpus ? 8 : 0) + (hasImage ? 0 : 3) + spread;
}

/** How far the host is from having the room, as a share of the need. */
function shortfall({ slot, need }: Fit): number {
  const missing = minus(need, slot.open);
  const share = (part: number, whole: number) => (whole === 0 ? 0 : part / whole);
  return (
    share(missing.cpus, need.cpus) +
    share(missing.memoryBytes, need.memoryBytes) +
    share(missing.diskBytes, need.diskBytes) +
    share(missing.gpus.length, need.gpus.length)
  );
}

function waitingOn(job: Job, { slot, need }: Fit): Waiting {
  const request = requestOf(job);
  const numbers = `It needs ${describeRoom(need, request)}; ${slot.host.name} has ${describeRoom(slot.free, request)} free`;
  return holds(slot.free, need)
    ? { reason: "behind", message: `Waiting its turn. ${numbers}, kept for a job ahead of it.` }
    : { reason: "busy", message: `Waiting for room. ${numbers}.` };
}

const least = <T>(items: T[], measure: (item: T) => number): T =>
  items.reduce((best, item) => (measure(item) < measure(best) ? item : best));
