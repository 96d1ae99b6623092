// A host that does not answer may be dead, or Berth may be shut out of it. Only a dead one may lose its jobs.
import { timeouts } from "../limits.ts";
import { type DialFault, type Host, isBooting, isIdle, isLeaving, withEnrolment } from "./host.ts";

/** More of a fleet than this, and at least two hosts, are unlikely to die at the same time. */
const SUSPICIOUS_SHARE = 1 / 5;

export function withFailedDial(record: Host, fault: DialFault, message: string, now: number): Host {
  const { silence } = record;
  const counts =
    !silence || now - silence.countedAt >= (fault === "ours" ? timeouts.offlineDialSpacingMs : timeouts.dialSpacingMs);
  if (!counts && silence.message === message) return record;
  const count = counts ? { failedDials: (silence?.failedDials ?? 0) + 1, countedAt: now } : silence;
  // Dials that fail at Berth's own end go on between the few that are counted.
  const uncountedMs = fault === "ours" && silence?.fault === "ours" ? timeouts.offlineDialSpacingMs : 0;
  const isAfterBreak = silence && now - silence.countedAt - uncountedMs > timeouts.recentFaultMs;
  const resumed = isAfterBreak && { resumedAt: now, breaks: (silence.breaks ?? 0) + 1 };
  const next = { ...record, silence: { since: now, ...silence, ...count, ...resumed, fault, message } };
  // Its shim or its Node has gone, which installing again mends.
  return fault === "command" && !isLeaving(record)
    ? withEnrolment(next, { error: message, isErrorOurs: undefined })
    : next;
}

/** After a refused login, dialling again at once would only get this address locked out. */
export const isBackingOffLogin = ({ silence }: Host, now: number): boolean =>
  silence?.fault === "login" && now - silence.countedAt < timeouts.enrolAgainMs;

export function withRing(record: Host, now: number): Host {
  const { silence } = record;
  if (!silence || now - (silence.rangAt ?? 0) < timeouts.dialSpacingMs) return record;
  return { ...record, silence: { ...silence, rangAt: now } };
}

export const withSharedSilence = (record: Host): Host =>
  record.silence && !record.silence.isShared ? { ...record, silence: { ...record.silence, isShared: true } } : record;

/** Judges by the time of the last failed dial, so that a host is never lost while nobody is dialling it. */
export function isLost(host: Host): boolean {
  const { silence } = host;
  if (!silence || silence.failedDials < timeouts.failedDials) return false;
  const { countedAt, since = countedAt, resumedAt = 0, breaks = 0, rangAt, isShared } = silence;
  // Berth could hear no ring while it was down or asleep. So a host that it was keeping gets time to show a sign of life.
  const wasKept = (isShared || rangAt !== undefined) && !isIdle(host);
  const isJustResumed = breaks <= timeouts.excusedBreaks && countedAt - resumedAt < timeouts.aliveAfterRingMs;
  if (wasKept && isJustResumed) return false;
  if (countedAt - since >= timeouts.ownTroubleMs) return true;
  if (isShared) return countedAt - (rangAt ?? since) >= timeouts.sharedSilenceMs;
  return rangAt === undefined || countedAt - rangAt >= timeouts.aliveAfterRingMs;
}

/** Whether Berth cannot dial a host whose shim it has just heard from. */
export const isStillRinging = ({ silence }: Host, now: number): boolean =>
  silence?.rangAt !== undefined && now - silence.rangAt < timeouts.aliveAfterRingMs;

/** Whether Berth can dial none of the instances that have been in service, though some of those in `fleet` seem to be well. */
export function isShutOutOfInstances(hosts: Host[], fleet: string, now: number): boolean {
  const settled = hosts.filter((host) => host.instance && !isBooting(host) && !isLeaving(host));
  const seemsWell = (host: Host) => isStillRinging(host, now) || (host.silence?.isShared && !isLost(host));
  return settled.every(({ silence }) => silence) && settled.some((host) => host.fleet === fleet && seemsWell(host));
}

/**
 * The hosts that went silent together with much of their fleet. An instance that EC2 has ended is never among them: it
 * is given up at its first failed dial.
 */
export function silentTogether(hosts: Host[]): Host[] {
  const settled = hosts.filter((host) => !isBooting(host));
  const silent = settled.filter((host) => host.silence && !isLost(host));
  const sinceOf = ({ silence }: Host) => silence?.since ?? silence?.countedAt ?? 0;
  return silent.filter((host) => {
    const isOfFleet = ({ fleet }: Host) => fleet === host.fleet;
    const together = silent.filter(
      (other) => isOfFleet(other) && Math.abs(sinceOf(other) - sinceOf(host)) <= timeouts.togetherMs,
    ).length;
    return host.silence?.isShared || (together >= 2 && together > SUSPICIOUS_SHARE * settled.filter(isOfFleet).length);
  });
}
