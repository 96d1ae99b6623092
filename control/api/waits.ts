// A lane's reason for waiting is kept up to date only on jobs at its front. The API shows it for the lane's other jobs too.
import type { Job } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import { laneOf } from "../../core/queue/lane.ts";
import { waitingAhead, waitingBehind } from "../../core/queue/shared-reason.ts";
import { partitionOf } from "../../core/stack/table.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

interface Front {
  ids: string[];
  /** The job that stores the lane's reason. It is the first job, unless that has none of its own. */
  speaker: Job | undefined;
}

const hasReason = ({ waiting }: Job) => !!waiting && waiting.reason !== "dispatch";

/** Returns a function for one request, which reads each lane once. What that gives is for showing, and not for storing. */
export function explainWaits(services: Services): (job: Job) => Promise<Job> {
  const { jobs } = services;
  const fronts = new Map<string, Promise<Front>>();

  async function readFront(lane: string): Promise<Front> {
    const { entries } = await jobs.lanes.front(lane, batchSizes.laneDepth.first);
    const ids = entries.map(({ id }) => id);
    // A record that cannot be read keeps its place at the front.
    const skip = skipUnreadable(services);
    const [first] = await jobs.getAll(ids.slice(0, 1), skip);
    if (first && hasReason(first)) return { ids, speaker: first };
    // The first job of a long lane may have left its wait for room to another: see core/queue/shared-reason.ts.
    // A job that has not changed since its submission has no reason, so it is not read.
    const changed = entries.slice(1).flatMap(({ id, revision }) => (revision === 0 ? [] : id));
    return { ids, speaker: (await jobs.getAll(changed, skip)).find(hasReason) };
  }

  return async (job) => {
    const { waiting } = job;
    if (!waiting || partitionOf(job) !== "queued" || waiting.reason === "launching" || waiting.reason === "backoff")
      return job;
    const lane = laneOf(job);
    const front = fronts.get(lane) ?? readFront(lane);
    fronts.set(lane, front);
    const { ids, speaker } = await front;
    // The index may not list a new job yet, but a front that is not full has room for it.
    const isAtFront = ids.includes(job.id) || ids.length < batchSizes.laneDepth.first;
    if (!speaker || speaker.id === job.id || (isAtFront && job.waitsOutTrouble)) return job;
    if (speaker.id > job.id) return { ...job, waiting: waitingAhead(waiting, speaker) };
    return { ...job, waiting: waitingBehind(waiting, speaker, isAtFront) };
  };
}
