// Whether a job must run again, and at what size: the rules of "Running again" in docs/jobs.md.
import { GiB, MINUTE, SECOND } from "../../../core/units.ts";

const MOST_ATTEMPTS = 20;
const FALSE_STARTS = 3;

const EVENTS = {
  error: ["exit_nonzero", "pull_failed", "outputs_failed"],
  interruption: ["host_lost"],
};

const wasKilledByHost = ({ reason, container }) => reason === "oom_killed" && container?.isKilledByHost;

/**
 * `attempts` are the job's so far, each with its `reason`, `size`, `machine`, `closedAt`, and whether its command
 * `mayHaveRun`. Gives the `rule` that runs the job again, with the next `size` and the `delayMs`, or else nothing.
 */
export function nextAttempt(job, attempts, submittedAt) {
  const { reason, size, machine, mayHaveRun, closedAt } = attempts.at(-1);
  const again = (rule, change = {}, delayMs = 0) => ({ rule, size: { ...size, ...change }, delayMs });
  const grown = (rule, measure, mostGiB) =>
    size[measure] < mostGiB * GiB
      ? again(rule, { [measure]: Math.min(job.growth * size[measure], mostGiB * GiB) })
      : undefined;
  if (attempts.length >= MOST_ATTEMPTS) return undefined;
  if (reason === "oom_killed" && !wasKilledByHost(attempts.at(-1)))
    return grown("more memory", "memoryBytes", job.mostMemoryGiB);
  if (reason === "disk_full") return grown("more disk", "diskBytes", job.mostDiskGiB);

  // Neither Berth's own trouble nor a reclaim uses up any of the job's attempts.
  if (reason === "internal_error") return again("after Berth's own trouble");
  const resumesOnSpot = machine.market === "spot" && job.retry !== false;
  if (reason === "spot_interrupted") return resumesOnSpot || !mayHaveRun ? again("after a reclaim") : undefined;
  const isFalseStart = (attempt) => attempt.reason === "host_lost" && !attempt.mayHaveRun;
  if (isFalseStart(attempts.at(-1)))
    return attempts.filter(isFalseStart).length < FALSE_STARTS ? again("after a false start") : undefined;

  const eventOf = (attempt) =>
    wasKilledByHost(attempt)
      ? "interruption"
      : Object.keys(EVENTS).find((event) => EVENTS[event].includes(attempt.reason));
  const event = eventOf(attempts.at(-1));
  const { events = [], seconds, attempts: allowed = seconds ? MOST_ATTEMPTS : 3 } = job.retry || {};
  const isAsked = events.includes(event);
  if (!isAsked && !(resumesOnSpot && event === "interruption")) return undefined;
  const spent = attempts.filter((attempt) => eventOf(attempt) && !isFalseStart(attempt)).length;
  const delayMs = spent === 1 ? 0 : Math.min(2 ** (spent - 1) * SECOND, 5 * MINUTE);
  if (spent >= allowed || closedAt + delayMs > submittedAt + seconds * SECOND) return undefined;
  return again(!isAsked ? "after a spot host's loss" : delayMs > 0 ? "after a pause" : `on ${event}`, {}, delayMs);
}
