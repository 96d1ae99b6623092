// A lane's reason for waiting is stored only on the jobs at its front. The API shows it for those behind them too.
import type { Job } from "../../core/job/job.ts";
import { isForRoom } from "../../core/queue/decision.ts";
import { laneOf } from "../../core/queue/lane.ts";
import { waitingBehind } from "../../core/queue/latecomers.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

/** Returns a function for one request, which reads each lane once. What that gives is for showing, and not for storing. */
export function explainWaits(services: Services): (job: Job) => Promise<Job> {
  const { jobs } = services;
  const firstJobs = new Map<string, Promise<Job | undefined>>();

  async function readFirst(lane: string): Promise<Job | undefined> {
    const [entry] = (await jobs.lanes.front(lane, 1)).entries;
    return entry && jobs.get(entry.id).catch(skipUnreadable(services));
  }

  return async (job) => {
    const { waiting } = job;
    if (!waiting || isForRoom(waiting) || waiting.reason === "launching" || waiting.reason === "backoff") return job;
    const lane = laneOf(job);
    if (!firstJobs.has(lane)) firstJobs.set(lane, readFirst(lane));
    const first = await firstJobs.get(lane);
    return first && first.id < job.id ? { ...job, waiting: waitingBehind(job, first) } : job;
  };
}
