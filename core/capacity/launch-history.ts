// What a job remembers of its launches that came to nothing, and when it is to stop waiting for an instance.
import type { Job } from "../job/job.ts";
import { cloudTimeouts, timeouts } from "../limits.ts";
import { counted, formatDuration, SECOND } from "../units.ts";
import type { Verdict } from "../verdict/verdict.ts";
import { faultVerdict, type LaunchFault } from "./faults.ts";

type History = Job["launches"];

const isShortage = ({ kind }: LaunchFault) => kind === "shortage" || kind === "quota";

/**
 * Berth may hear of a shortage late, as after its own outage. If it would no longer be avoiding the offer had it heard at
 * once, then the shortage says nothing of EC2 now. `at` is EC2's own time for the fault, if EC2 gave one.
 */
export const isPastShortage = (fault: LaunchFault, at: number | undefined, now: number): boolean =>
  isShortage(fault) && at !== undefined && now - at > cloudTimeouts.blockMs;

/** A refusal is waited out for a time. Any other fault is a failed launch, and those are counted. */
const isRefusal = (fault: LaunchFault) => isShortage(fault) || fault.kind === "throttled";

/** For a job that has no launch of its own, since others' have been refused. Its wait is bounded all the same. */
export function withRefusalNoted(job: Job, fault: LaunchFault, now: number): Job {
  const { shortSince, throttledSince, lastFaultAt = 0 } = job.launches;
  const isNoted = (isShortage(fault) ? shortSince : throttledSince) !== undefined;
  if (job.state !== "queued" || !isRefusal(fault)) return job;
  if (isNoted && now - lastFaultAt < cloudTimeouts.refusalNoteMs) return job;
  return { ...job, launches: withClocks(job.launches, fault, now) };
}

/** `hostName` keeps one failure from being counted twice. */
export function withLaunchFault(job: Job, fault: LaunchFault, hostName: string, now: number): Job {
  const { launches } = job;
  if (job.state !== "queued" || launches.lastHost === hostName) return job;
  // The instances of a job on several nodes are one try. Its next try at the same offer comes only after that has been blocked.
  const { lastFault, lastFaultAt = 0 } = launches;
  if (job.spec.cluster && lastFault?.subject === fault.subject && now - lastFaultAt < blockMsOf(lastFault)) return job;
  const counts = {
    failures: launches.failures + (isRefusal(fault) ? 0 : 1),
    shortages: launches.shortages + (isShortage(fault) ? 1 : 0),
  };
  return { ...job, launches: { ...withClocks(launches, fault, now), ...counts, lastHost: hostName } };
}

const blockMsOf = ({ kind }: LaunchFault) => (kind === "setup" ? cloudTimeouts.setupBlockMs : cloudTimeouts.blockMs);

/** A job on several nodes is giving back the instances that it got. Several passes may do so, and they count once for each fault. */
export function withShortLaunches(job: Job, count: number): Job {
  const { short, failures, shortages } = job.launches;
  const afterFaults = failures + shortages;
  if (job.state !== "queued" || short?.afterFaults === afterFaults) return job;
  return { ...job, launches: { ...job.launches, short: { count: (short?.count ?? 0) + count, afterFaults } } };
}

function withClocks(history: History, fault: LaunchFault, now: number): History {
  const { shortSince, throttledSince } = clocksAfterGap(history, fault, now);
  // An instance that failed to boot, or was too small, shows that the shortage had ended.
  const hadInstance = fault.kind === "boot" || fault.kind === "small";
  return {
    ...history,
    lastFault: fault,
    lastFaultAt: now,
    shortSince: isShortage(fault) ? (shortSince ?? now) : hadInstance ? undefined : shortSince,
    throttledSince: fault.kind === "throttled" ? (throttledSince ?? now) : undefined,
  };
}

/**
 * A refusal speaks for a few minutes. The rest of a longer gap between two, as when Berth itself was down, is no part of
 * a shortage. If both launches were throttled, none of the gap is. The whole gap does count towards the day for which a job
 * waits out Berth's own trouble. After a very long gap, a new wait begins.
 */
function clocksAfterGap(
  history: History,
  fault: LaunchFault,
  now: number,
): Pick<History, "shortSince" | "throttledSince"> {
  const { shortSince, throttledSince, lastFault, lastFaultAt = now } = history;
  const gapMs = now - lastFaultAt;
  if (gapMs > cloudTimeouts.shortageMs) return {};
  const isThrottled = lastFault?.kind === "throttled" && fault.kind === "throttled";
  const untriedMs = isThrottled ? gapMs : Math.max(0, gapMs - cloudTimeouts.recentRefusalMs);
  return { shortSince: shortSince === undefined ? undefined : shortSince + untriedMs, throttledSince };
}

export function launchVerdict({ launches, spec: { retry } }: Job, now: number): Verdict | undefined {
  const { lastFault, lastFaultAt = now, failures, shortSince, throttledSince } = launches;
  if (!lastFault) return undefined;
  const { count = 0 } = launches.short ?? {};
  if (count >= cloudTimeouts.shortLaunches)
    return faultVerdict(
      lastFault,
      `In ${counted(count, "try", "tries")}, Berth could launch only some of the job's instances.`,
    );
  if (!isRefusal(lastFault)) {
    return failures >= cloudTimeouts.failedLaunches
      ? faultVerdict(lastFault, `${counted(failures, "launch", "launches")} failed.`)
      : undefined;
  }
  const since = isShortage(lastFault) ? shortSince : throttledSince;
  // An old refusal says nothing of now, so the job gets another launch first.
  if (since === undefined || now - lastFaultAt > cloudTimeouts.recentRefusalMs) return undefined;
  const seconds = retry?.events.includes("no-capacity") ? retry.durationSeconds : undefined;
  const shortageMs = seconds === undefined ? cloudTimeouts.shortageMs : seconds * SECOND;
  return now - since >= (isShortage(lastFault) ? shortageMs : timeouts.ownTroubleMs)
    ? faultVerdict(lastFault, `Berth could not launch an instance in ${formatDuration(now - since)}.`)
    : undefined;
}
