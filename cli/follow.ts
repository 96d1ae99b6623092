// Follows a job by polling, quickly at first and then less often while nothing happens.
import { type Clock, systemClock } from "../core/clock.ts";
import type { JobView } from "../core/job/job.ts";
import type { Frame } from "../core/protocol/log-frames.ts";
import { formatDuration } from "../core/units.ts";
import type { Verdict } from "../core/verdict/verdict.ts";
import type { Client, JobReference } from "./client.ts";
import { exitCodes, Failure, isNotFound } from "./failure.ts";
import { OutageNotices } from "./outages.ts";

const POLL_MS = { least: 20, most: 500 };

export type FinalJob = JobView & { verdict: Verdict };

export interface Follower {
  /** `attempt` is the one whose log is being read, so that news can be kept in step with the output. */
  onJob?(job: JobView, attempt: number): void;
  onFrame?(frame: Frame): unknown;
  /** Gets a sentence when the control plane or the job's host stops answering, and another when it is back. */
  onOutage?(message: string): void;
  /** After this long it gives up, with a `Failure` whose `exitCode` is 124. The job goes on. */
  timeoutMs?: number;
  /** Times the pauses between polls. A test can pass its own. */
  clock?: Clock;
}

export class Backoff {
  #ms = POLL_MS.least;

  reset(): void {
    this.#ms = POLL_MS.least;
  }

  async pause(clock = systemClock): Promise<void> {
    await clock.sleep(this.#ms);
    this.#ms = Math.min(this.#ms * 1.15, POLL_MS.most);
  }
}

/** Resolves when the job is final and its logs, from attempt `first` on, have all been passed on. */
export async function follow(
  client: Client,
  reference: JobReference | JobView,
  { onJob, onFrame, onOutage, timeoutMs = Number.POSITIVE_INFINITY, clock = systemClock }: Follower = {},
  first = 1,
): Promise<FinalJob> {
  const deadline = clock.now() + timeoutMs;
  const from = typeof reference !== "string" && "state" in reference ? reference : await client.job(reference);
  const backoff = new Backoff();
  const outages = new OutageNotices(onOutage);
  let [attempt, cursor, state, running] = [first, 0, from.state, from.children?.states.running];
  for (let job = from; ; job = await outages.during(client.job(job.id))) {
    onJob?.(job, attempt);
    outages.update(job);
    const hasLog = onFrame && attempt <= job.attempts.length;
    if (!hasLog && job.verdict) return { ...job, verdict: job.verdict };
    // The record that it was given may be old, so it looks at least once.
    if (job !== from && !job.verdict && clock.now() >= deadline)
      throw new Failure(`${job.name} has not ended within ${formatDuration(timeoutMs)}.`, exitCodes.timedOut);
    const page = hasLog ? await outages.during(readLog(client, job, attempt, cursor)) : undefined;
    for (const frame of page?.frames ?? []) await onFrame?.(frame);
    // The record that showed the attempt open is older than the page, so look again before moving on.
    if (page?.complete && job.attempts[attempt - 1]?.verdict) [attempt, cursor] = [attempt + 1, 0];
    else cursor = page?.next ?? 0;
    const moved = page?.complete || page?.frames.length;
    // An array's end is near when no child is left in the queue.
    const isNearEnd = !!job.children && !job.children.states.queued && job.children.states.running !== running;
    if (moved || isNearEnd || job.state !== state) backoff.reset();
    if (page?.pauseMs) await clock.sleep(page.pauseMs);
    else if (!moved) await backoff.pause(clock);
    [state, running] = [job.state, job.children?.states.running];
  }
}

/** Gives nothing if an attempt that `job` shows as open is gone. Berth takes back a placement whose room was taken. */
function readLog(client: Client, job: JobView, attempt: number, cursor: number) {
  return client.logs(job.id, attempt, cursor, true).catch((error) => {
    const isWithdrawn = isNotFound(error) && !job.attempts[attempt - 1]?.verdict;
    if (!isWithdrawn) throw error;
    return undefined;
  });
}
