// Whether a job runs again after an attempt, and at what size.

import { recordLimits, timeouts } from "../limits.ts";
import { DEFAULT_ATTEMPTS, type Growth, type RetryPolicy } from "../spec/recovery.ts";
import { formatDuration, formatSize, MINUTE, MiB, SECOND } from "../units.ts";
import { outgrewMemoryLimit, type Reason, type Verdict } from "../verdict/verdict.ts";
import type { Attempt, Job } from "./job.ts";

export type Move =
  { kind: "end"; verdict: Verdict } | { kind: "requeue"; message: string; delayMs: number; grown: Job["grown"] };

/** The `retry` event that each reason counts as. Only growth reruns a job that ran out of its own memory, or of disk. */
const EVENTS: Partial<Record<Reason, RetryPolicy["events"][number]>> = {
  exit_nonzero: "error",
  pull_failed: "error",
  outputs_failed: "error",
  internal_error: "error",
  host_lost: "interruption",
  spot_interrupted: "interruption",
};

/** A kill by a host that ran out of memory is not the job's doing. */
const eventOf = ({ reason, evidence }: Verdict) => (evidence.belowLimit ? "interruption" : EVENTS[reason]);

/** Not the job's doing, so another try can help if the command has not yet run. */
const BERTHS_FAULTS: Reason[] = ["host_lost", "spot_interrupted", "internal_error"];

const isFalseStart = ({ verdict }: Attempt) =>
  !!verdict && BERTHS_FAULTS.includes(verdict.reason) && verdict.phase !== "run" && verdict.phase !== "collect";

/** Berth's own trouble uses up none of the job's tries. */
function isOwnTrouble({ verdict }: Attempt): boolean {
  // A shim that was restarted between two steps, or a node whose room was gone.
  if (verdict?.reason === "internal_error") return ["restart", "room"].includes(String(verdict.evidence.cause));
  // Idle instances shut themselves down during a long outage of Berth's, and their records still offer room afterwards.
  return verdict?.phase === "provision" && verdict.evidence.code === "Client.InstanceInitiatedShutdown";
}

/** `job` already holds `attempt`, with its verdict. */
export function afterAttempt(job: Job, attempt: Attempt, verdict: Verdict, now: number): Move {
  const end: Move = { kind: "end", verdict };
  const again = (how: string, delayMs = 0, grown = job.grown): Move => {
    const message = `Attempt ${attempt.number} ended as ${verdict.reason}. Trying again ${how}.`;
    return { kind: "requeue", message, delayMs, grown };
  };
  const isLast = job.attempts.length >= recordLimits.attempts;
  // The verdict's own hint says to raise the policy's max, which would not help a job that has not reached it.
  const endGrowth = (size: string, policy: string): Move => {
    const hint = `A job has at most ${recordLimits.attempts} attempts. Raise ${size} or ${policy}.grow, so that it needs fewer.`;
    return { kind: "end", verdict: { ...verdict, hint } };
  };

  const { onOom, onDiskFull, retry } = job.spec;
  const own = job.attempts.filter((one) => one.verdict?.reason !== "spot_interrupted" && !isOwnTrouble(one));
  if (outgrewMemoryLimit(verdict) && typeof onOom === "object") {
    const memoryBytes = grow(attempt.reserved.memoryBytes, onOom);
    if (memoryBytes && isLast) return endGrowth("resources.memory", "on_oom");
    return memoryBytes ? again(`with ${formatSize(memoryBytes)} of memory`, 0, { ...job.grown, memoryBytes }) : end;
  }
  if (verdict.reason === "disk_full" && typeof onDiskFull === "object") {
    const diskBytes = grow(diskThatFailed(attempt, verdict), onDiskFull);
    if (diskBytes && isLast) return endGrowth("resources.disk", "on_disk_full");
    return diskBytes ? again(`with ${formatSize(diskBytes)} of disk`, 0, { ...job.grown, diskBytes }) : end;
  }
  if (isLast) return end;

  // `retry: false` is the one way to have no events.
  const resumes = attempt.instance?.market === "spot" && retry?.events.length !== 0;
  if (verdict.reason === "spot_interrupted" && (resumes || isFalseStart(attempt))) return again("elsewhere");
  if (isFalseStart(attempt)) {
    return own.filter(isFalseStart).length < timeouts.falseStarts ? again("at once") : end;
  }

  const event = eventOf(verdict);
  if (!event || !(retry?.events.includes(event) || (resumes && event === "interruption"))) return end;
  const spent = own.filter((one) => one.verdict && eventOf(one.verdict) && !isFalseStart(one)).length;
  const deadline = Date.parse(job.submittedAt) + (retry?.durationSeconds ?? Number.POSITIVE_INFINITY) * SECOND;
  const delayMs = spent === 1 ? 0 : Math.min(2 ** (spent - 1) * SECOND, 5 * MINUTE);
  if (spent >= (retry?.attempts ?? DEFAULT_ATTEMPTS) || now + delayMs > deadline) return end;
  return again(delayMs === 0 ? "at once" : `in ${formatDuration(delayMs)}`, delayMs);
}

/** The next size, or nothing if it would be no larger. */
function grow(bytes: number, { factor, maxBytes }: Growth): number | undefined {
  const next = Math.min(Math.ceil((Math.max(bytes, MiB) * factor) / MiB) * MiB, maxBytes);
  return next > bytes ? next : undefined;
}

/** The most disk that has proved too little: the job's limit, or else all that it could have used. */
function diskThatFailed(attempt: Attempt, { evidence }: Verdict): number {
  if (typeof evidence.limitBytes === "number") return evidence.limitBytes;
  const used = evidence.filledBy === "other" ? evidence.writtenBytes : evidence.freeBytes;
  return Math.max(attempt.reserved.diskBytes, typeof used === "number" ? used : 0);
}
