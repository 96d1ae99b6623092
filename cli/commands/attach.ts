import { messageOf } from "../../core/errors.ts";
import type { JobView } from "../../core/job/job.ts";
import { FORWARD, type Forward, readForward } from "../../core/spec/ports.ts";
import { Forwarder } from "../attach/forwarder.ts";
import type { Client } from "../client.ts";
import { exitCodeOf, exitCodes, usageError } from "../failure.ts";
import { Backoff, follow } from "../follow.ts";
import { detailsOf } from "../render/ending.ts";
import { writeFrame } from "../render/output.ts";
import { Progress } from "../render/progress.ts";
import { printJson, tell } from "../render/text.ts";
import { Interrupts } from "../signals.ts";

export async function attach(
  client: Client,
  reference: string,
  env: NodeJS.ProcessEnv,
  { json, port = [] }: { json?: boolean; port?: string[] },
) {
  const extra = port.map((text) => readForward(text) ?? refuse(text));
  const job = await client.job(reference);
  const ports = [...job.spec.ports.filter((own) => !extra.some((other) => other.job === own.job)), ...extra];
  const greeting = `Attached to ${job.name}, ${job.id}.`;
  return stayWith(client, job, {
    json,
    env,
    ports,
    greeting,
    progress: new Progress(),
    attempt: Math.max(1, job.attempts.length),
  });
}

function refuse(port: string): never {
  throw usageError(`--port: must be ${FORWARD}, not ${JSON.stringify(port)}.`);
}

export interface Stay {
  json: boolean | undefined;
  env: NodeJS.ProcessEnv;
  progress: Progress;
  greeting: string;
  ports?: Forward[];
  /** The first attempt whose log is shown. */
  attempt?: number;
  /** The first signal stops the job, where it would otherwise leave it running. */
  stopOnSignal?: boolean;
  /** Given by a command that has just submitted the job, and may be holding a signal from that time. */
  interrupts?: Interrupts;
}

/** Rank 0 has the output and the ports of a job on several nodes. Gives the job itself if that ends before it has any nodes. */
async function masterOf(client: Client, from: JobView, progress: Progress): Promise<JobView> {
  const backoff = new Backoff();
  for (let job = from; ; job = await client.job(job)) {
    for await (const rank of client.children(job)) if (rank.index === 0) return rank;
    if (job.verdict) return job;
    progress.update(job, 1);
    await backoff.pause();
  }
}

/** Shows a job's progress and output and forwards its ports, until it ends. Returns the exit code for its verdict. */
export async function stayWith(client: Client, from: JobView, stay: Stay): Promise<number> {
  const { json, env, progress, ports = from.spec.ports, interrupts = new Interrupts() } = stay;
  const { id } = from;
  let latest = from;
  const stop = async () => {
    progress.say("Stopping the job. Press Ctrl-C again to exit without waiting for it to end.");
    try {
      latest = await client.stop(from);
    } catch (error) {
      tell(`The job could not be stopped: ${messageOf(error)}`);
    }
  };
  progress.say(stay.greeting);
  await interrupts.stopThenLeave(stay.stopOnSignal ? stop : undefined, async () => {
    const comeBack = `come back with "berth attach ${id}"`;
    progress.print(
      latest.stopRequestedAt
        ? `berth: Detached. The job is being stopped: ${comeBack}.`
        : `berth: Detached. The job keeps running: ${comeBack}, or stop it with "berth stop ${id}".`,
    );
    if (json) await printJson(latest);
    process.exit(exitCodes.stopped);
  });

  const shown = from.children && from.spec.cluster ? await masterOf(client, from, progress) : from;
  const open = async () => (await import("../attach/tunnel.ts")).Tunnel.open(client, shown.id, env);
  const forwarder =
    ports.length > 0 && !shown.children ? new Forwarder(ports, open, (message) => progress.say(message)) : undefined;
  const ended = await follow(
    client,
    shown,
    {
      onJob(record, attempt) {
        if (shown === from) latest = record;
        progress.update(record, attempt);
        forwarder?.update(record);
      },
      onOutage: (message) => progress.say(message),
      onFrame(frame) {
        progress.makeWayFor(frame);
        return writeFrame(frame, json ? process.stderr : process.stdout);
      },
    },
    stay.attempt,
  ).finally(() => forwarder?.close());
  const job = shown === from ? ended : await follow(client, from);
  // A single job's stderr has just been shown.
  progress.conclude(job, job.children ? await detailsOf(client, job, progress.colors) : []);
  if (json) await printJson(job);
  return exitCodeOf(job.verdict);
}
