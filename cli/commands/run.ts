import { stringify } from "yaml";
import { redacted } from "../../core/spec/job-spec.ts";
import type { Client } from "../client.ts";
import { exitCodeOf, exitCodes } from "../failure.ts";
import { follow } from "../follow.ts";
import { type JobSource, loadJob } from "../job-source.ts";
import { writeChunk } from "../render/output.ts";
import { Progress } from "../render/progress.ts";
import { printJson, write } from "../render/text.ts";
import { matchEngine } from "./local.ts";

export interface RunOptions {
  json?: boolean;
  detach?: boolean;
  idempotencyKey?: string;
}

export async function run(
  client: Client,
  source: JobSource,
  { json, detach, idempotencyKey }: RunOptions,
): Promise<number> {
  const { document } = await loadJob(source);
  const progress = new Progress();
  await matchEngine(source.env, (warning) => progress.say(warning));
  let latest = await client.submit(document, idempotencyKey);
  const { id, name } = latest;
  if (detach) {
    await (json ? printJson(latest) : write(process.stdout, `${id}\n`));
    return 0;
  }

  process.once("SIGINT", async () => {
    progress.say(
      `Detached. The job goes on: follow it with "berth logs -f ${id}", or stop it with "berth stop ${id}".`,
    );
    if (json) await printJson(latest);
    process.exit(exitCodes.stopped);
  });
  progress.say(`Submitted ${name} as ${id}.`);
  const job = await follow(client, latest, {
    onJob(record, attempt) {
      latest = record;
      progress.update(record, attempt);
    },
    onChunk(chunk) {
      progress.makeWayFor(chunk);
      return writeChunk(chunk, json ? process.stderr : process.stdout);
    },
  });
  progress.conclude(job);
  if (json) await printJson(job);
  return exitCodeOf(job.verdict);
}

export async function check(source: JobSource, options: RunOptions): Promise<number> {
  await printSpec(redacted((await loadJob(source)).spec), options);
  return 0;
}

export const printSpec = (spec: object, { json }: RunOptions): Promise<void> =>
  json ? printJson(spec) : write(process.stdout, stringify(spec, { lineWidth: 0 }));
