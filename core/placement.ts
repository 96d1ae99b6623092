// Decides, for each queued job in order of priority and age, where it runs or why it does not.
import {
  capacityOf,
  freeRoom,
  type Host,
  holds,
  isIdle,
  isLeaving,
  LOCAL_FLEET,
  machineOf,
  minus,
  outOfService,
  rulesOf,
} from "./host.ts";
import { canonicalImage } from "./image.ts";
import type { Job, Room, Waiting } from "./job.ts";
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
}

export type Decision =
  { kind: "place"; placement: Placement } | { kind: "wait"; waiting: Waiting } | { kind: "refuse"; verdict: Verdict };

/** A host, as the pass goes on. */
interface Slot {
  host: Host;
  health: Health;
  /** Not reserved. */
  free: Room;
  /** Not reserved, and not kept for a job that waits further up the queue. */
  open: Room;
  idle: boolean;
}

interface Fit {
  slot: Slot;
  need: Room;
}

export function place(jobs: Job[], allHosts: Host[], now: number): { job: Job; decision: Decision }[] {
  const hosts = oneForEachMachine(allHosts);
  const slots = hosts.flatMap((host): Slot[] => {
    if (!host.health) return [];
    const free = freeRoom(host, host.health);
    return [{ host, health: host.health, free, open: free, idle: isIdle(host) }];
  });
  const onlyLocal = hosts.every(({ fleet }) => fleet === LOCAL_FLEET);
  return jobs
    .filter((job) => job.state === "queued" && !(job.waiting?.reason === "backoff" && now < job.waitingSince))
    .toSorted((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1))
    .map((job) => {
      const { fleets } = job.spec;
      const allows = ({ fleet }: Host) =>
        fleets.length > 0 ? fleets.includes(fleet) : onlyLocal || fleet !== LOCAL_FLEET;
      const named = hosts.filter(allows);
      const willing = named.filter((host) => !forbidden(job.spec, rulesOf(host)));
      if (named[0] && !willing[0]) return { job, decision: { kind: "refuse", verdict: notAllowed(job, named[0]) } };
      const allowed = slots.filter(({ host }) => allows(host) && !forbidden(job.spec, rulesOf(host)));
      return { job, decision: decide(job, allowed, willing, now) };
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

function decide(job: Job, slots: Slot[], hosts: Host[], now: number): Decision {
  const request = requestOf(job);
  const fits = slots.flatMap((slot): Fit[] => {
    const need = needOn(request, slot.health, slot.open.gpus);
    return need && couldHold(slot, need, runtimeOn(job, slot.host)) ? [{ slot, need }] : [];
  });
  const inService = fits.filter(({ slot }) => !outOfService(slot.host));
  if (inService.length === 0) {
    // A host that has never reported may turn out to be large enough. One that has failed to is a last hope only.
    const unknown = hosts.filter(({ health, enrolment }) => !health && (!enrolment?.error || slots.length === 0));
    const away = [...fits.map(({ slot }) => slot.host), ...unknown];
    return away.length > 0 ? awaitService(job, away, now) : { kind: "refuse", verdict: refusal(job, hosts) };
  }

  const ready = inService.filter(({ slot, need }) => holds(slot.open, need));
  const best = ready.length > 0 ? least(ready, (fit) => cost(job, fit)) : least(inService, shortfall);
  const { slot, need } = best;
  // A job that must wait keeps its need on the host nearest to having it, so that later jobs cannot starve it.
  slot.open = minus(slot.open, need);
  if (ready.length === 0) return { kind: "wait", waiting: waitingOn(job, best) };

  slot.free = minus(slot.free, need);
  slot.idle = false;
  const { name, fleet } = slot.host;
  const runtime = runtimeOn(job, slot.host);
  const rules = rulesOf(slot.host);
  const placement = {
    host: name,
    fleet,
    runtime,
    reserved: need,
    diskLimitBytes: request.diskBytes.max,
    defaultImage: job.spec.image ? undefined : rules.default_image,
    skippedVolumes: job.spec.volumes.flatMap((volume, index) => (allowsVolume(rules, volume) ? [] : index)),
  };
  return { kind: "place", placement };
}

/** Whether the host could take the job once it is in service and its other jobs have gone. */
function couldHold({ host, health, idle }: Slot, need: Room, runtime: RuntimeName): boolean {
  const capacity = capacityOf(health);
  // How much disk a busy or ailing host will have is only known when it is well and empty.
  const diskBytes = idle && !outOfService(host) ? capacity.diskBytes : health.disk.totalBytes;
  const offered = health.runtimes.includes(runtime) || health.problem?.kind === "engine";
  return offered && holds({ ...capacity, diskBytes }, need);
}

/** Lower is better: spare the GPU hosts, then prefer one that has the image, then the emptiest. */
function cost({ spec }: Job, { slot, need }: Fit): number {
  const wastesGpus = slot.health.gpus.length > 0 && need.gpus.length === 0;
  const hasImage = spec.image !== undefined && slot.health.images.includes(canonicalImage(spec.image));
  return (wastesGpus ? 4 : 0) + (hasImage ? 0 : 2) - slot.open.cpus / slot.health.cpus;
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
