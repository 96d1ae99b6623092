// A finished job is removed in two steps. One write hides it and lists it as due. Its logs, outputs, children and record
// are then deleted, and if whoever does that dies, the sweep finds it on that list.
import type { Job } from "./job.ts";

export const removed = (job: Job, now: number): Job =>
  job.verdict && !job.removal ? { ...job, removal: { dueAt: now, nextIndex: 0 } } : job;
