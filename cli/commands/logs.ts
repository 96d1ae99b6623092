import { systemClock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import type { JobView } from "../../core/job/job.ts";
import { inRunningOrder } from "../../core/pipeline/graph.ts";
import { chunkOf, type Frame } from "../../core/protocol/log-frames.ts";
import { counted } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { reportFailure, usageError } from "../failure.ts";
import { Backoff } from "../follow.ts";
import { OutageNotices } from "../outages.ts";
import { JsonListWriter } from "../render/json-list.ts";
import { LinePrefixer } from "../render/line-prefixer.ts";
import { writeFrame } from "../render/output.ts";
import { tell } from "../render/text.ts";
import { tail } from "../tail.ts";

interface Options {
  json?: boolean;
  follow?: boolean;
  attempt?: number;
  tail?: number;
  timestamps?: boolean;
}

type OnFrame = (frame: Frame) => Promise<void>;

export async function logs(client: Client, reference: string, options: Options): Promise<number> {
  const { json, attempt, follow, timestamps = false } = options;
  const job = await client.job(reference);
  if (attempt && job.children) throw usageError(`Only the children of ${job.name} have attempts.`);
  if (attempt && attempt > job.attempts.length && (job.verdict || !follow)) {
    throw usageError(`${job.name} has had ${counted(job.attempts.length, "attempt")}.`);
  }

  // JSON is written as it comes too, since a log can be far larger than memory.
  const list = json ? new JsonListWriter() : undefined;
  try {
    for await (const listed of job.children ? childrenOf(client, job, !!follow) : [job]) {
      const one = await holderOfLog(client, listed);
      const name = job.children && one.name;
      const prefixer = !list && (name || timestamps) ? new LinePrefixer(name, timestamps) : undefined;
      await copyLog(client, one, options, (frame) =>
        list ? list.add({ ...chunkOf(frame), job: name }) : writeFrame(prefixer?.prefixed(frame) ?? frame),
      );
      for (const frame of prefixer?.endOpenLines() ?? []) await writeFrame(frame);
    }
  } catch (error) {
    if (!list?.hasBegun) throw error;
    // The output must stay one JSON value, so the error becomes the last element of the list.
    await list.add({ error: messageOf(error) });
    await list.end();
    return reportFailure(error);
  }
  await list?.end();
  return 0;
}

/** A step that a rerun has kept has the log of the run in which it succeeded, for as long as that run is there. */
async function holderOfLog(client: Client, job: JobView): Promise<JobView> {
  if (!job.reused) return job;
  return client.job(job.reused).catch((error) => {
    if (Object(error).status !== 404) throw error;
    tell(`${job.name} ran in an earlier pipeline, which has been removed with its logs.`);
    return job;
  });
}

/** Yields an array's children by index, and a pipeline's in running order. With `follows`, it waits for unmade children. */
async function* childrenOf(client: Client, from: JobView, follows: boolean): AsyncGenerator<JobView> {
  const backoff = new Backoff();
  if (from.pipeline) {
    const steps: JobView[] = [];
    for await (const step of client.children(from)) steps.push(step);
    for (const { job } of inRunningOrder(steps.map((step) => ({ ...step.spec, job: step }))).ordered)
      yield* job.children ? childrenOf(client, job, follows) : [job];
    return;
  }
  for (let [parent, next] = [from, 0]; ; parent = await client.job(parent)) {
    for await (const child of client.children(parent, next)) {
      yield child;
      next = (child.index ?? 0) + 1;
    }
    if (parent.verdict || !follows) return;
    await backoff.pause();
  }
}

/** Copies the latest attempt's log, or the chosen one's. When following, it goes on into any later attempts. */
async function copyLog(client: Client, from: JobView, options: Options, onFrame: OnFrame): Promise<void> {
  const outages = new OutageNotices(tell);
  let job = from;
  for (let attempt = options.attempt ?? Math.max(1, job.attempts.length), lines = options.tail; ; attempt++) {
    if (job.verdict && attempt > job.attempts.length) return;
    job = await copyAttempt(client, job, { ...options, attempt, tail: lines }, onFrame, outages);
    if (!options.follow || options.attempt) return;
    lines = undefined;
  }
}

/** Gives the job as it was last seen. */
async function copyAttempt(
  client: Client,
  from: JobView,
  { attempt, tail: lines, timestamps, follow }: Options & { attempt: number },
  onFrame: OnFrame,
  outages: OutageNotices,
): Promise<JobView> {
  const backoff = new Backoff();
  let [job, cursor] = [from, 0];
  if (lines !== undefined) {
    const last = await tail(client, job, { lines, attempt, timestamps });
    for (const frame of last.frames) await onFrame(frame);
    if (!follow) return job;
    cursor = last.next;
  }
  for (;;) {
    const query = { attempt, cursor, timestamps, live: true };
    const page = attempt <= job.attempts.length ? await outages.during(client.logPage(job, query)) : undefined;
    for (const frame of page?.frames ?? []) await onFrame(frame);
    cursor = page?.next ?? 0;
    if (page?.frames.length && !page.pauseMs) {
      backoff.reset();
      continue;
    }
    if (page?.complete || !follow || (!page && job.verdict)) return job;
    await (page?.pauseMs ? systemClock.sleep(page.pauseMs) : backoff.pause());
    job = await outages.during(client.job(job));
    outages.update(job);
  }
}
