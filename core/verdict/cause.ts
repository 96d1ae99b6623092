// The first cause of a failure, which is passed on to the jobs that could not run because of it.
import * as z from "zod";
import { childIdOf, childNameOf } from "../array/ids.ts";
import type { ArrayParent, Job } from "../job/job.ts";
import { formatDuration, formatSize, SECOND } from "../units.ts";
import { type Cause, cause, type Verdict, verdictOf } from "./verdict.ts";

/** The result finishes a sentence whose subject is the job. */
export function describeEnding({ verdict, spec }: Job): string {
  switch (verdict?.reason) {
    case "exit_nonzero":
      return `exited with ${verdict.exitCode}`;
    case "oom_killed":
      if (verdict.evidence.belowLimit) return "was killed when its host ran out of memory";
      return `ran out of memory at ${formatSize(Number(verdict.evidence.limitBytes))}`;
    case "disk_full":
      return "ran out of disk";
    case "shm_full":
      return "filled its /dev/shm";
    case "timed_out":
      return `reached its time limit of ${formatDuration((spec.maxDurationSeconds ?? 0) * SECOND)}`;
    case "gpu_idle":
      return "left a GPU idle";
    case "host_lost":
      return "lost its host";
    case "stopped":
      return "was stopped";
    default:
      return `ended as ${verdict?.reason}`;
  }
}

export const ownCause = (job: Job): Cause => ({
  id: job.id,
  name: job.name,
  reason: job.verdict?.reason ?? "internal_error",
  ending: describeEnding(job),
  at: job.finishedAt ?? "",
});

/** For a job that has succeeded without creating an output that another needs. In an array, it is one child that has. */
export function missingOutputCause(job: Job, path: string): Cause {
  const index = job.progress?.lacking?.[path];
  const child = index === undefined ? {} : { id: childIdOf(job.id, index), name: childNameOf(job.name, index) };
  return { ...ownCause(job), ...child, ending: `did not create its output ${JSON.stringify(path)}` };
}

export const asEvidence = ({ id, name, reason, ending, at }: Cause): Verdict["evidence"] => ({
  job: name,
  jobId: id,
  reason,
  ending,
  endedAt: at,
});

const fromEvidence = z
  .object({ job: z.string(), jobId: z.string(), reason: cause.shape.reason, ending: z.string(), endedAt: z.string() })
  .transform(({ job, jobId, endedAt, ...rest }): Cause => ({ id: jobId, name: job, at: endedAt, ...rest }));

/** For a job that has not succeeded: the job, itself or another, with which the trouble began. */
export function causeOf(job: Job): Cause {
  const passedOn = fromEvidence.safeParse(job.verdict?.evidence).data;
  return passedOn ?? ((job.verdict?.reason !== "stopped" && job.progress?.firstCause) || ownCause(job));
}

/** For a child that has been stopped: why its whole array was, if that is what stopped the child. */
export function causeOfSharedStop(child: Job, array: ArrayParent): Cause | undefined {
  if (child.stoppedFor === "max_failures") return array.progress.firstCause;
  const wasArrayStoppedFirst = array.stopRequestedAt && array.stopRequestedAt <= (child.stopRequestedAt ?? "");
  return wasArrayStoppedFirst ? { ...ownCause(child), id: array.id, name: array.name } : undefined;
}

export const earlierCause = (one: Cause | undefined, other: Cause): Cause => (one && one.at <= other.at ? one : other);

/** Among an array's children, a failure says more than a stop does, even if the stop came first. */
export function weightierCause(one: Cause | undefined, other: Cause): Cause {
  if (!one || (one.reason === "stopped") === (other.reason === "stopped")) return earlierCause(one, other);
  return one.reason === "stopped" ? other : one;
}

export const dependencyFailed = (first: Cause): Verdict =>
  verdictOf("dependency_failed", "schedule", `It did not run, because ${first.name} ${first.ending}.`, {
    hint: first.at ? `To see more: berth status ${first.id}` : null,
    evidence: asEvidence(first),
  });
