// The commands that look at jobs which exist, or stop one.
import { systemClock } from "../../core/clock.ts";
import type { JobView } from "../../core/job/job.ts";
import { chunkOf, type Frame } from "../../core/protocol/log-frames.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { counted, formatDuration } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { exitCodeOf, usageError } from "../failure.ts";
import { Backoff, type FinalJob, follow } from "../follow.ts";
import { OutageNotices } from "../outages.ts";
import { writeFrame } from "../render/output.ts";
import { statusLines } from "../render/status.ts";
import { columns } from "../render/table.ts";
import { colorsFor, plain, printJson, tinted, verdictLines, write } from "../render/text.ts";

interface Options {
  json?: boolean;
}

const colors = colorsFor(process.stdout);
const onOutage = (message: string) => void process.stderr.write(`berth: ${plain(message)}\n`);
const printLines = (lines: string[]) => write(process.stdout, `${lines.join("\n")}\n`);

export async function ps(client: Client, { json, all = false }: Options & { all?: boolean }): Promise<number> {
  const found = new Map<string, JobView>();
  for await (const job of client.jobs(all)) found.set(job.id, job);
  const jobs = [...found.values()].toSorted((a, b) => (a.id < b.id ? 1 : -1));
  const isShared = new Set(jobs.map(({ owner }) => owner)).size > 1;
  const row = ({ id, name, owner, state, attempts, submittedAt, verdict, waiting }: JobView) => [
    id,
    name,
    ...(isShared ? [shortOwner(owner)] : []),
    tinted(state, state, colors),
    waiting ? "" : (attempts.at(-1)?.host ?? ""),
    `${formatDuration(Date.now() - Date.parse(submittedAt))} ago`,
    verdict?.reason === "exit_nonzero"
      ? `exit_nonzero (${verdict.exitCode})`
      : plain(verdict?.reason ?? waiting?.message ?? ""),
  ];
  const titles = ["ID", "NAME", ...(isShared ? ["OWNER"] : []), "STATE", "HOST", "SUBMITTED", "REASON"];
  const header = titles.map((title) => colors.dim(title));
  const nothing = all
    ? "No jobs yet. Try: berth run -- echo hi"
    : "No unfinished jobs. To see finished ones too: berth ps -a";
  await (json ? printJson(jobs) : printLines(jobs.length > 0 ? columns([header, ...jobs.map(row)]) : [nothing]));
  return 0;
}

export async function status(client: Client, reference: string, { json }: Options): Promise<number> {
  const job = await client.job(reference);
  await (json ? printJson(job) : printLines(statusLines(job, colors)));
  return 0;
}

export async function wait(client: Client, reference: string, options: Options): Promise<number> {
  return exitCodeOf((await conclude(client, await client.job(reference), options)).verdict);
}

export async function stop(client: Client, reference: string, options: Options): Promise<number> {
  await conclude(client, await client.stop(reference), options);
  return 0;
}

async function conclude(client: Client, from: JobView, { json }: Options): Promise<FinalJob> {
  const job = await follow(client, from, { onOutage });
  await (json ? printJson(job) : printLines(verdictLines(job, job.verdict, colors)));
  return job;
}

export async function logs(
  client: Client,
  reference: string,
  options: Options & { follow?: boolean; attempt?: number },
) {
  const job = await client.job(reference);
  if (options.attempt && options.attempt > job.attempts.length && (job.verdict || !options.follow)) {
    throw usageError(`${job.name} has had ${counted(job.attempts.length, "attempt")}.`);
  }
  const attempt = options.attempt ?? Math.max(1, job.attempts.length);
  // JSON is written as it comes too, since a log can be far larger than memory.
  let separator = "";
  const asJson = async (frame: Frame) => {
    await write(process.stdout, `${separator}\n  ${JSON.stringify(chunkOf(frame))}`);
    separator = ",";
  };
  const onFrame = options.json ? asJson : writeFrame;

  if (options.json) await write(process.stdout, "[");
  if (options.follow && !options.attempt) await follow(client, job, { onFrame, onOutage }, attempt);
  else if (job.attempts.length > 0 || !job.verdict)
    await copyAttempt(client, job.id, attempt, !!options.follow, onFrame);
  if (options.json) await write(process.stdout, "\n]\n");
  return 0;
}

async function copyAttempt(
  client: Client,
  id: string,
  attempt: number,
  follows: boolean,
  onFrame: (frame: Frame) => Promise<void>,
) {
  const backoff = new Backoff();
  const outages = new OutageNotices(onOutage);
  for (let cursor = 0; ; ) {
    const { frames, next, complete, pauseMs } = await outages.during(client.logs(id, attempt, cursor, true));
    for (const frame of frames) await onFrame(frame);
    cursor = next;
    if (frames.length > 0 && !pauseMs) backoff.reset();
    else if (complete || !follows) return;
    else if (pauseMs) await systemClock.sleep(pauseMs);
    else await backoff.pause();
  }
}
