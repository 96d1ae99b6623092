import { type Host, isIdle, isLeaving, outOfService } from "../host/host.ts";
import { cloudTimeouts } from "../limits.ts";
import { SECOND } from "../units.ts";
import type { Instance } from "./instance.ts";
import { type Cloud, isOfFleet } from "./offers.ts";

/** Of hosts that no job is about to take, those that have been idle too long, or that their fleet has no place for. */
export function overdue(hosts: Host[], wanted: Set<string>, cloud: Cloud, now: number): Host[] {
  const ending: Host[] = [];
  const sizes = new Map<string, number>();
  for (const host of hosts) if (!isLeaving(host)) sizes.set(host.fleet, (sizes.get(host.fleet) ?? 0) + 1);
  for (const host of hosts) {
    const { instance } = host;
    if (!instance || isLeaving(host)) continue;
    const staying = sizes.get(host.fleet) ?? 0;
    const idleMs = isIdle(host) && !wanted.has(host.name) ? now - (instance.idleSince ?? Number.POSITIVE_INFINITY) : -1;
    const isAiling = idleMs >= cloudTimeouts.ailingMs && outOfService(host);
    if (!isAiling && !isSpare(host.fleet, instance, cloud, { idleMs, staying })) continue;
    ending.push(host);
    sizes.set(host.fleet, staying - 1);
  }
  return ending;
}

/** `idleMs` is negative for an instance that is busy or wanted. `staying` counts its fleet's hosts that are not being ended. */
function isSpare(
  fleetName: string,
  instance: Instance,
  cloud: Cloud,
  { idleMs, staying }: { idleMs: number; staying: number },
): boolean {
  const fleet = cloud.fleets.find(({ name }) => name === fleetName);
  const fleetSeconds = fleet?.instance.idleSeconds ?? cloudTimeouts.idleMs / SECOND;
  const limitSeconds = Math.min(
    instance.idleSeconds ?? Number.POSITIVE_INFINITY,
    fleetSeconds === "off" ? Number.POSITIVE_INFINITY : fleetSeconds,
  );
  const isIdleTooLong = idleMs >= limitSeconds * SECOND;
  // A fleet that cannot be read has not been removed, so its instances are ended only once they are idle.
  if (cloud.unreadableFleets?.includes(fleetName)) return isIdleTooLong;
  if (!fleet) return true;
  if (idleMs >= 0 && staying > (fleet.nodes.max ?? staying)) return true;
  return isIdleTooLong && (staying > fleet.nodes.min || !isOfFleet(fleet, instance));
}

/** As many of `endings` as EC2 would take now. The rest are left for a later pass. */
export function paced(endings: Host[], hosts: Host[], now: number): Host[] {
  const { count, inMs } = cloudTimeouts.endings;
  const isRecent = (host: Host) =>
    !!host.instance && isLeaving(host) && isIdle(host) && now - (host.instance.endingAt ?? now) < inMs;
  return endings.slice(0, Math.max(0, count - hosts.filter(isRecent).length));
}
