import { eachOf } from "../../core/each-of.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { isNotFound, usageError } from "../failure.ts";
import type { JobFlags } from "../job-flags.ts";
import { changesIn } from "../job-source.ts";
import { Progress } from "../render/progress.ts";
import { printJson, printLines } from "../render/text.ts";
import { chooseJobs, type SelectionOptions } from "../selection.ts";
import { Interrupts } from "../signals.ts";
import { type RunOptions, submitAndStay } from "./run.ts";
import { waitForAll } from "./wait.ts";

type Options = RunOptions & Omit<SelectionOptions, "label"> & JobFlags & { failed?: boolean };

/**
 * Once a parent's failures have been run again, any that remain belong to the rerun. A parent notes a rerun before that is
 * made, so the rerun may never have come to exist.
 */
async function hasFailuresToRerun(client: Client, { verdict, state, summary, pipeline }: JobView): Promise<boolean> {
  if (!verdict || state === "succeeded") return false;
  const exists = (id: string) =>
    client.job(id).then(
      () => true,
      (error) => (isNotFound(error) ? false : Promise.reject(error)),
    );
  return !(await eachOf((summary ?? pipeline)?.reruns ?? [], exists)).includes(true);
}

export async function rerun(
  client: Client,
  references: string[],
  env: NodeJS.ProcessEnv,
  options: Options,
): Promise<number> {
  const { failed, json, detach, idempotencyKey } = options;
  // --name, --label and --team choose the jobs if no job is given as an argument. Otherwise they apply to the new job.
  const rest = { ...options, name: undefined, label: undefined, team: undefined };
  const [selecting, changing] = references.length > 0 ? [rest, options] : [options, rest];
  const jobs = await chooseJobs(client, references, selecting, (job) => !failed || hasFailuresToRerun(client, job));
  const progress = new Progress(options.quiet);
  const changes = await (await import("../files/send.ts")).uploadFiles(client, changesIn(changing, env), {
    reporter: progress,
  });
  const submit = (job: JobView) => client.rerunOnce(job, { failed, changes, idempotencyKey });

  const [first] = jobs;
  if (failed && references.length === 1 && first?.state === "succeeded") {
    progress.say(`${first.name} succeeded, so there is nothing to run again.`);
    if (json) await printJson(first);
    return 0;
  }
  if (first && references.length === 1) return submitAndStay(client, () => submit(first), progress, env, options);
  if (idempotencyKey !== undefined)
    throw usageError("--idempotency-key: works only when you rerun one job, given by its name or id.");
  const wanted = jobs.filter(({ state }) => !failed || state !== "succeeded");
  progress.say(`Running ${counted(wanted.length, "job")} again.`);
  const interrupts = new Interrupts();
  const submitted = await eachOf(wanted, async (old) => {
    const { job } = await submit(old);
    if (!detach) progress.say(`Submitted ${job.name} as ${job.id}.`);
    return job;
  });
  if (!detach) return waitForAll(client, references, submitted, { ...options, interrupts });
  interrupts.stopHolding();
  await (json ? printJson(submitted) : printLines(submitted.map(({ id }) => id)));
  return 0;
}
