// The hosts, as one dispatch pass sees them while it gives their room away.

import { expectedHealth } from "../capacity/instance.ts";
import { accepts, type Cloud, demandOf, hasTags } from "../capacity/offers.ts";
import {
  capacityOf,
  freeRoom,
  type Host,
  hasNode,
  holds,
  isBooting,
  isIdle,
  isLeaving,
  LOCAL_FLEET,
  machineOf,
  minus,
  outOfService,
  rulesOf,
} from "../host/host.ts";
import { forbidden } from "../host/rules.ts";
import type { Job, Room } from "../job/job.ts";
import type { Health, RuntimeName } from "../protocol/protocol.ts";
import { whyContainer } from "../spec/job-spec.ts";
import { matchesAny } from "../wildcard.ts";
import { needOn, requestOf } from "./sizing.ts";

export interface HostRoom {
  host: Host;
  health: Health;
  capacity: Room;
  /** Not reserved. */
  free: Room;
  /** Not reserved, and not kept for a job that waits further up the queue. */
  open: Room;
  /** By job id: the needs of the jobs that it was launched for, until their turn comes. */
  promised: Map<string, Room>;
  /** The host has a node of some job, or is kept for one, and so can take no other node. */
  isNodeTaken: boolean;
}

export interface Fit {
  hostRoom: HostRoom;
  need: Room;
}

/** Where a job may go. */
export interface Prospects {
  /** The hosts of a fleet and a kind that it may use, and those of them whose rules allow all that it asks for. */
  named: Host[];
  willing: Host[];
  /** The hosts that could hold it, and those of them that are in service or booting. */
  fits: Fit[];
  inService: Fit[];
  /** Whether one of the users' own hosts is willing, in service and idle, and could not hold it. */
  leavesHostIdle: boolean;
}

export const unpromised = ({ open, promised }: HostRoom): Room =>
  promised.size === 0 ? open : [...promised.values()].reduce(minus, open);

export class HostRooms {
  readonly #hosts: Host[];
  readonly #hostRooms: HostRoom[];
  readonly #cloud: Cloud | undefined;
  /** A burst is many jobs that ask for the same, and a pass is every job against every host. */
  readonly #byRequest = new Map<string, Prospects>();

  constructor(hosts: Host[], jobs: Job[], cloud: Cloud | undefined) {
    this.#cloud = cloud;
    this.#hosts = oneForEachMachine(hosts);
    const launching = jobs.filter(({ waiting }) => waiting?.reason === "launching");
    this.#hostRooms = this.#hosts.flatMap((host) => hostRoomOf(host, launching) ?? []);
  }

  /** It is the job's turn, so what was promised to it is open. */
  turnOf(job: Job): Prospects {
    if (job.waiting?.reason === "launching") for (const { promised } of this.#hostRooms) promised.delete(job.id);
    const prospects = this.#sharedProspectsOf(job);
    if (!requestOf(job).gpu) return prospects;
    // Which GPUs it needs depends on which are still free.
    return { ...prospects, inService: prospects.inService.flatMap(({ hostRoom }) => fitOn(hostRoom, job) ?? []) };
  }

  /** Whether some host in service could hold each of the two jobs. */
  couldShareHost(one: Job, other: Job): boolean {
    try {
      const ofOne = new Set(this.#sharedProspectsOf(one).inService.map(({ hostRoom }) => hostRoom));
      return this.#sharedProspectsOf(other).inService.some(({ hostRoom }) => ofOne.has(hostRoom));
    } catch {
      // The defect is reported when it is the turn of the job that brings it out. It must not end the whole pass.
      return false;
    }
  }

  #sharedProspectsOf(job: Job): Prospects {
    const { fleets, instance, privileged, volumes } = job.spec;
    const key = JSON.stringify([requestOf(job), fleets, instance, privileged, volumes, whyContainer(job.spec)]);
    const prospects = this.#byRequest.get(key) ?? this.#prospectsOf(job);
    this.#byRequest.set(key, prospects);
    return prospects;
  }

  #prospectsOf(job: Job): Prospects {
    const named = hostsFor(job, this.#hosts, this.#cloud);
    const willing = new Set(named.filter((host) => !forbidden(job.spec, rulesOf(host))));
    const fits = this.#hostRooms.flatMap((hostRoom) => (willing.has(hostRoom.host) && fitOn(hostRoom, job)) || []);
    const inService = fits.filter(({ hostRoom: { host } }) => isBooting(host) || !whyUnavailable(host, job));
    const able = new Set(fits.map(({ hostRoom }) => hostRoom.host));
    const isLeftIdle = (host: Host) => !able.has(host) && !host.instance && isIdle(host) && !outOfService(host);
    return { named, willing: [...willing], fits, inService, leavesHostIdle: [...willing].some(isLeftIdle) };
  }
}

function fitOn(hostRoom: HostRoom, job: Job): Fit | undefined {
  const need = needOn(requestOf(job), hostRoom.health, unpromised(hostRoom).gpus);
  return need && couldHold(hostRoom, need, runtimeOn(job, hostRoom.host)) ? { hostRoom, need } : undefined;
}

function hostRoomOf(host: Host, launching: Job[]): HostRoom | undefined {
  // A host that is booting counts as room, so that nothing more is launched for the jobs that it will take.
  const health =
    host.instance && isBooting(host) ? expectedHealth(host.instance, host.instance.diskBytes) : host.health;
  if (!health) return undefined;
  const free = freeRoom(host, health);
  const promised = new Map<string, Room>();
  for (const job of launching.filter((one) => isPromisedTo(one, host))) {
    const need = needOn(requestOf(job), health, [...promised.values()].reduce(minus, free).gpus);
    if (need) promised.set(job.id, need);
  }
  return { host, health, capacity: capacityOf(health), free, open: free, promised, isNodeTaken: hasNode(host) };
}

/** A placement uses the promise up. A job that comes back after it, perhaps larger, waits for another launch. */
export function isPromisedTo({ id, attempts }: Job, { instance }: Host): boolean {
  const lastAttempt = attempts.at(-1);
  return !!instance?.jobIds.includes(id) && !(lastAttempt && Date.parse(lastAttempt.placedAt) >= instance.claimedAt);
}

/** The hosts that are of a fleet and a kind that the job may use. */
export function hostsFor(job: Job, hosts: Host[], cloud: Cloud | undefined): Host[] {
  const { fleets } = job.spec;
  const onlyLocal = hosts.every(({ fleet }) => fleet === LOCAL_FLEET);
  const demand = demandOf(job);
  return hosts.filter(({ fleet, instance }) => {
    if (fleets.length > 0 ? !matchesAny(fleets, fleet) : !onlyLocal && fleet === LOCAL_FLEET) return false;
    const own = cloud?.fleets.find(({ name }) => name === fleet);
    return !instance || (!!own && accepts(demand, own, instance) && hasTags(demand, instance.tags));
  });
}

/** The hosts that are staying. One stands for each machine, with all that is reserved there under any name. */
function oneForEachMachine(hosts: Host[]): Host[] {
  const machines = new Map<string, Host>();
  const preferenceRank = (host: Host) => (isLeaving(host) ? 2 : outOfService(host) ? 1 : 0);
  for (const host of hosts.toSorted((a, b) => preferenceRank(a) - preferenceRank(b))) {
    const machine = machineOf(host);
    const first = machines.get(machine);
    machines.set(machine, first ? { ...first, reservations: { ...first.reservations, ...host.reservations } } : host);
  }
  return [...machines.values()].filter((host) => !isLeaving(host));
}

export const runtimeOn = ({ spec }: Job, host: Host): RuntimeName =>
  host.fleet === LOCAL_FLEET && !whyContainer(spec) ? "process" : "docker";

/** Why the host cannot take this job for now, if it cannot. The local host goes on without an engine, for other jobs. */
export function whyUnavailable(host: Host, job: Job): string | undefined {
  const { health } = host;
  const lacksEngine = health && !health.runtimes.includes(runtimeOn(job, host));
  return outOfService(host) ?? (lacksEngine ? `it has no Docker engine: ${health.engineProblem}` : undefined);
}

/** Whether the host could take the job once it is in service and its other jobs have gone. */
function couldHold({ host, health, capacity }: HostRoom, need: Room, runtime: RuntimeName): boolean {
  // How much disk a busy or ailing host will have is only known when it is well and empty.
  const diskBytes = isIdle(host) && !outOfService(host) ? capacity.diskBytes : health.disk.totalBytes;
  const offered = health.runtimes.includes(runtime) || health.problem?.kind === "engine" || !!health.engineExpected;
  return offered && holds({ ...capacity, diskBytes }, need);
}
