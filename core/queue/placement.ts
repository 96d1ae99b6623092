// The second part of a dispatch pass: on which host a job runs now, or why it does not.

import type { Instance } from "../capacity/instance.ts";
import { awaitBoot } from "../capacity/waits.ts";
import { holds, isBooting, minus, rulesOf } from "../host/host.ts";
import { allowsVolume } from "../host/rules.ts";
import type { Job, Rental, Room, Waiting } from "../job/job.ts";
import { canonicalImage } from "../spec/image.ts";
import { amountOf, largestShare } from "../team/amount.ts";
import { sentences } from "../verdict/case.ts";
import type { Decision, Placement } from "./decision.ts";
import { type Fit, type Prospects, runtimeOn, unpromised } from "./host-room.ts";
import { awaitService, notAllowed, unschedulableVerdict } from "./no-host.ts";
import { describeHiddenLack, describeRoom, requestOf } from "./sizing.ts";

/** What placement has to ask the other two parts of a pass about its job. */
export interface Questions {
  /** Gives the room that the job's team lets it have, or else what becomes of the job. */
  admit(need: Room): Room | Decision;
  canLaunch(): boolean;
}

/** Takes the room that it gives to the job, or sets aside for it, from the hosts in `prospects`. */
export function place(job: Job, prospects: Prospects, { admit, canLaunch }: Questions, now: number): Decision {
  const { named, willing: hosts, fits, inService } = prospects;
  if (named[0] && hosts.length === 0)
    return { kind: "refuse", verdict: notAllowed(job, named[0].fleet, rulesOf(named[0])) };
  if (inService.length === 0) {
    // A host that has never reported may turn out to be large enough. One that has failed to is a last hope only.
    const isAnyKnown = hosts.some((host) => host.health || isBooting(host));
    const unknown = hosts.filter(
      ({ health, enrolment, instance }) => !health && !instance && (!enrolment?.error || !isAnyKnown),
    );
    const away = [...fits.map(({ hostRoom }) => hostRoom.host), ...unknown];
    return away.length > 0
      ? awaitService(job, away, now)
      : { kind: "refuse", verdict: unschedulableVerdict(job, hosts) };
  }

  let ready = inService.filter(({ hostRoom, need }) => holds(unpromised(hostRoom), need));
  // Room that is promised to a later job goes to this one if it can get no other. Otherwise each would wait for the other.
  if (ready.length === 0 && !canLaunch()) ready = inService.filter(({ hostRoom, need }) => holds(hostRoom.open, need));
  const best = ready.length > 0 ? least(ready, costFor(job)) : least(inService, shortfall);
  const { hostRoom } = best;
  const need = admit(best.need);
  if ("kind" in need) return need;
  // A job that has to wait gets room set aside on the host closest to fitting it, so that later jobs cannot starve it.
  if (ready.length > 0 || !canLaunch()) hostRoom.open = minus(hostRoom.open, need);
  if (ready.length === 0) {
    const { leavesHostIdle } = prospects;
    return { kind: "wait", waiting: waitingOn(job, best), busyHost: hostRoom.host.name, leavesHostIdle };
  }

  hostRoom.free = minus(hostRoom.free, need);
  const { host } = hostRoom;
  if (isBooting(host)) return { kind: "wait", waiting: awaitBoot(job, host), host: host.name };
  return { kind: "place", placement: placementOn(job, { hostRoom, need }) };
}

export function placementOn(job: Job, { hostRoom, need }: Fit): Placement {
  const { name, fleet, instance, price } = hostRoom.host;
  const runtime = runtimeOn(job, hostRoom.host);
  const rules = rulesOf(hostRoom.host);
  return {
    host: name,
    fleet,
    runtime,
    reserved: need,
    diskLimitBytes: requestOf(job).diskBytes.max,
    instance: instance && rentalOf(instance, need, hostRoom.capacity),
    hostPrice: price === undefined ? undefined : { price, share: shareOf(need, hostRoom.capacity) },
    defaultImage: job.spec.image ? undefined : rules.default_image,
    skippedVolumes: job.spec.volumes.flatMap((volume, index) => (allowsVolume(rules, volume) ? [] : index)),
  };
}

const shareOf = (need: Room, whole: Room) => Number(largestShare(amountOf(need), amountOf(whole)).toFixed(4));

function rentalOf({ id, type, market, zone, price }: Instance, need: Room, whole: Room): Rental {
  return { id, type, market, zone, price, share: shareOf(need, whole) };
}

/** Lower is better: take a host that is up, then spare the GPU hosts, then prefer one that has the image, then the emptiest. */
export function costFor({ id, spec }: Job): (fit: Fit) => number {
  const image = spec.image && canonicalImage(spec.image);
  return ({ hostRoom, need }) => {
    const wastesGpus = hostRoom.health.gpus.length > 0 && need.gpus.length === 0;
    const hasImage = !!image && hostRoom.health.images.includes(image);
    // Instances are filled one by one instead, so that the rest fall idle and end.
    const spread = (hostRoom.open.cpus / hostRoom.health.cpus) * (hostRoom.host.instance ? 1 : -1);
    const isAnothers = !hostRoom.host.instance?.jobIds.includes(id);
    return (isBooting(hostRoom.host) ? (isAnothers ? 32 : 16) : 0) + (wastesGpus ? 8 : 0) + (hasImage ? 0 : 3) + spread;
  };
}

/** How far the host is from having the room, as a share of the need. */
export function shortfall({ hostRoom, need }: Fit): number {
  const { open } = hostRoom;
  const lack = (wanted: number, had: number) => (wanted > had ? (wanted - had) / wanted : 0);
  const gpusHad = need.gpus.length && need.gpus.filter((id) => open.gpus.includes(id)).length;
  return (
    lack(need.cpus, open.cpus) +
    lack(need.memoryBytes, open.memoryBytes) +
    lack(need.diskBytes, open.diskBytes) +
    lack(need.gpus.length, gpusHad)
  );
}

function waitingOn(job: Job, { hostRoom, need }: Fit): Waiting {
  const request = requestOf(job);
  const numbers = `It needs ${describeRoom(need, request)}; ${hostRoom.host.name} has ${describeRoom(hostRoom.free, request)} free`;
  return holds(hostRoom.free, need)
    ? {
        reason: "behind",
        message: `Waiting its turn. ${numbers}, but that room is set aside for a job ahead of this one.`,
      }
    : { reason: "busy", message: sentences(`Waiting for room. ${numbers}.`, describeHiddenLack(hostRoom.free, need)) };
}

function least<T>(items: T[], measure: (item: T) => number): T {
  const values = items.map(measure);
  const lowest = values.indexOf(Math.min(...values));
  return items.reduce((best, item, index) => (index === lowest ? item : best));
}
