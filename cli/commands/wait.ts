// The commands that wait for jobs to end, or stop them first.

import { eachOf } from "../../core/each-of.ts";
import { messageOf } from "../../core/errors.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted, formatDuration, SECOND } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { exitCodeOf, exitCodes, isNotFound, reportFailure } from "../failure.ts";
import { type FinalJob, follow } from "../follow.ts";
import { ArrayProgress } from "../render/array-progress.ts";
import { detailsOf } from "../render/ending.ts";
import { Reporter } from "../render/reporter.ts";
import { colorsFor, printJson, printLines, tell, verdictLines } from "../render/text.ts";
import { asJsonResult, chooseJobs, confirm, hasSelectors, type SelectionOptions } from "../selection.ts";
import { Interrupts } from "../signals.ts";
import { Unanswered, whileAnswered } from "../unanswered.ts";
import type { Stay } from "./attach.ts";

const colors = colorsFor(process.stdout);

type Options = SelectionOptions & { timeout?: number };

export async function wait(client: Client, references: string[], options: Options): Promise<number> {
  const deadline = Date.now() + (options.timeout ?? Number.POSITIVE_INFINITY) * SECOND;
  const choosing = whileAnswered(client, deadline, chooseJobs(client, references, options));
  const jobs = await choosing.catch(async (error) => {
    if (!(error instanceof Unanswered)) throw error;
    if (options.json) await printJson({ error: error.message });
    // The call that has no answer would keep the process alive.
    return process.exit(reportFailure(error));
  });
  return waitForAll(client, references, jobs, { ...options, deadline });
}

export async function stop(client: Client, references: string[], options: Options): Promise<number> {
  const isOne = references.length === 1 && !hasSelectors(options);
  const chosen = isOne ? [] : await chooseJobs(client, references, options, ({ verdict }) => !verdict);
  await confirm("stop", chosen, options);
  if (hasSelectors(options) && chosen.length === 0 && !options.json) {
    await printLines(["No unfinished job matches."]);
    return 0;
  }
  // Names are passed on as they are, because `client.stop` prefers a job of that name that has not ended.
  const asked = await eachOf<string | JobView, JobView>(references.length > 0 ? references : chosen, (job) =>
    client.stop(job),
  );
  await waitForAll(client, references, [...new Map(asked.map((job) => [job.id, job])).values()], options);
  return 0;
}

/** Prints each job's verdict in turn. Gives the exit code for the first that did not complete. */
export async function waitForAll(
  client: Client,
  references: string[],
  from: JobView[],
  options: Options & Pick<Stay, "stopOnSignal" | "interrupts"> & { deadline?: number },
): Promise<number> {
  const { json, timeout, deadline = Number.POSITIVE_INFINITY, stopOnSignal, interrupts = new Interrupts() } = options;
  const jobs = [...from];
  const reporter = new Reporter();
  const removed = new Map<string, { id: string; name: string; error: string }>();
  const noteIfRemoved = ({ id, name }: JobView, failure: unknown): undefined => {
    if (!isNotFound(failure)) throw failure;
    const error = `${name} was removed before its verdict could be read.`;
    removed.set(id, { id, name, error });
    reporter.say(error);
  };
  const printRecords = () =>
    printJson(
      asJsonResult(
        references,
        jobs.map((job) => removed.get(job.id) ?? job),
      ),
    );
  const leave = async (message: string, exitCode: number) => {
    reporter.say([message, ...describeUnfinished(jobs.filter(({ id }) => !removed.has(id)))].join(" "));
    if (json) await printRecords();
    process.exit(exitCode);
  };
  const stopAll = async () => {
    reporter.say("Stopping the jobs. Press Ctrl-C again to exit without waiting for them to end.");
    await eachOf([...from.entries()], async ([index, job]) => {
      try {
        const asked = await client.stop(job);
        // The job's end may have been seen while this answer was on its way.
        if (!jobs[index]?.verdict) jobs[index] = asked;
      } catch (error) {
        tell(`${job.name} could not be stopped: ${messageOf(error)}`);
      }
    });
  };
  await interrupts.stopThenLeave(stopOnSignal ? stopAll : undefined, () => leave("Interrupted.", exitCodes.stopped));
  if (jobs.length === 0 && !json) await printLines(["No job matches."]);

  for (const [index, job] of from.entries()) {
    const progress = reporter.isLive ? new ArrayProgress(reporter) : undefined;
    const onJob = (latest: JobView) => {
      jobs[index] = latest;
      progress?.update(latest);
    };
    const following = follow(client, job, { onJob, onOutage: tell, timeoutMs: deadline - Date.now() });
    const ended = await whileAnswered(client, deadline, following).catch(async (error) => {
      if (error instanceof Unanswered) return leave(error.message, error.exitCode);
      if (Object(error).exitCode !== exitCodes.timedOut) return noteIfRemoved(job, error);
      const latestOf = async (other: JobView) =>
        other.verdict ? other : client.job(other).catch((error) => noteIfRemoved(other, error) ?? other);
      jobs.splice(index + 1, jobs.length, ...(await eachOf(from.slice(index + 1), latestOf)));
      return leave(`Timed out after ${formatDuration((timeout ?? 0) * SECOND)}.`, exitCodes.timedOut);
    });
    reporter.clear();
    if (ended && !json) await printEnding(client, ended);
  }
  if (json) await printRecords();
  return jobs.map(({ verdict }) => (verdict ? exitCodeOf(verdict) : exitCodes.usage)).find((code) => code !== 0) ?? 0;
}

/** If the job has been removed since its verdict was read, its log and its children are gone, and only the verdict is printed. */
async function printEnding(client: Client, job: FinalJob): Promise<void> {
  const details = await detailsOf(client, job, colors).catch((error) =>
    isNotFound(error) ? [] : Promise.reject(error),
  );
  await printLines([...verdictLines(job, job.verdict, colors), ...details]);
}

/** Says, in a sentence for each kind, what becomes of the jobs that the command no longer waits for. */
function describeUnfinished(jobs: JobView[]): string[] {
  const unfinished = jobs.filter(({ verdict }) => !verdict);
  const stopping = unfinished.filter(({ stopRequestedAt }) => stopRequestedAt).length;
  const running = unfinished.length - stopping;
  return [
    ...(running > 0 ? [`${counted(running, "job has", "jobs have")} not ended, and will keep running.`] : []),
    ...(stopping > 0 ? [`${counted(stopping, "job is", "jobs are")} still being stopped.`] : []),
  ];
}
