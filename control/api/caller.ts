import { type Job, type JobView, viewOf } from "../../core/job/job.ts";
import { ApiError } from "./problem.ts";

export interface Caller {
  /** What a job's `owner` is set to. */
  name: string;
  isAdmin: boolean;
}

const mayUse = ({ name, isAdmin }: Caller, { owner }: Job) => isAdmin || name === owner;

export function requireOwner(caller: Caller, job: Job, verb: string): void {
  if (!mayUse(caller, job))
    throw new ApiError(
      403,
      `${job.name} belongs to ${job.owner}. Only they or an admin, with --admin, may ${verb} it.`,
    );
}

export function requireAdmin({ isAdmin }: Caller): void {
  if (!isAdmin) throw new ApiError(403, "Only an admin may do that, by the same route under /admin.");
}

/** Others see the names of a job's variables, and not their values. */
export function viewFor(caller: Caller, job: Job, now: number): JobView {
  const view = viewOf(job, now);
  if (mayUse(caller, job)) return view;
  return {
    ...view,
    spec: { ...view.spec, env: Object.fromEntries(Object.keys(view.spec.env).map((name) => [name, "(hidden)"])) },
  };
}
