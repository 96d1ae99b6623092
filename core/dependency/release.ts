// How the ending of one job changes a job that waits for it. Applying a change twice, or late, is harmless.
import { observed, withHalt } from "../array/parent.ts";
import { isArray, type Job } from "../job/job.ts";
import { FOR_DISPATCH, finished } from "../job/lifecycle.ts";
import { isSameOutput } from "../spec/dependencies.ts";
import { causeOf, dependencyFailed, missingOutputCause } from "../verdict/cause.ts";
import { type Cause, type Verdict, verdictOf } from "../verdict/verdict.ts";
import type { AwaitedJob } from "./awaited.ts";
import { waitingFor } from "./waiting.ts";

/** What a dependant needs to know of a job that has ended. */
export interface Ending {
  /** The id by which the dependant awaits it. */
  id: string;
  /** Absent if it has been deleted. For a child that its array never made, this stands in for it. */
  job?: Job;
  /** The outputs that it declared and did not create. */
  missingOutputs: string[];
  /** Present for a child that was stopped with the rest of its array, and so is no cause itself. */
  cause?: Cause;
}

/** The verdict that the ending gives the dependant, or nothing if the dependant's condition is met. */
export function verdictAfter({ id, name, when, outputs = [] }: AwaitedJob, ending: Ending): Verdict | undefined {
  const { job, missingOutputs, cause } = ending;
  if (when === "ended") return undefined;
  if (!job) return dependencyFailed({ id, name, reason: "stopped", ending: "has been deleted", at: "" });
  if (job.verdict?.reason === "skipped") return skipped(job, "was skipped");
  if (when === "failed")
    return job.state === "failed" ? undefined : skipped(job, job.state === "stopped" ? "was stopped" : "did not fail");
  if (job.state !== "succeeded") return dependencyFailed(cause ?? causeOf(job));
  const missing = missingOutputs.find((path) => outputs.some((output) => isSameOutput(path, output)));
  return missing === undefined ? undefined : dependencyFailed(missingOutputCause(job, missing));
}

const skipped = ({ id, name }: Job, why: string) =>
  verdictOf("skipped", "schedule", `It was not needed, because ${name} ${why}.`, {
    evidence: { job: name, jobId: id },
  });

export function afterEnding(job: Job, ending: Ending, now: number): Job {
  const { awaited } = job;
  const entries = awaited?.jobs.filter(({ id }) => id === ending.id) ?? [];
  if (!awaited || entries.length === 0 || job.stopRequestedAt) return job;
  const verdict = entries.map((entry) => verdictAfter(entry, ending)).find(Boolean);
  if (!verdict) return stillAwaiting(job, { ...awaited, jobs: awaited.jobs.filter(({ id }) => id !== ending.id) }, now);
  if (!isArray(job)) return finished(job, verdict, now);
  return observed(withHalt(job, { cause: "dependency", verdict }), { ended: [], queued: [], placed: 0 }, now);
}

/** Each job that this one awaits now lists it, and will tell it of its ending. */
export const listed = (job: Job, now: number): Job =>
  job.awaited && !job.awaited.isListed ? stillAwaiting(job, { ...job.awaited, isListed: true }, now) : job;

function stillAwaiting(job: Job, awaited: NonNullable<Job["awaited"]>, now: number): Job {
  if (awaited.jobs.length > 0 || !awaited.isListed) return { ...job, awaited, waiting: waitingFor(awaited.jobs) };
  return { ...job, awaited: undefined, waiting: FOR_DISPATCH, waitingSince: now };
}
