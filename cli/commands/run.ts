import { stringify } from "yaml";
import { redacted } from "../../core/spec/job-spec.ts";
import { jobFileSchema } from "../../core/spec/json-schema.ts";
import type { Client } from "../client.ts";
import { type JobSource, loadJob } from "../job-source.ts";
import { Progress } from "../render/progress.ts";
import { printJson, write } from "../render/text.ts";
import { readTarget } from "../target.ts";
import { stayWith } from "./attach.ts";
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
  const { document, spec, local } = await loadJob(source);
  const progress = new Progress();
  for (const warning of spec.warnings) progress.say(warning);
  if (!readTarget(source.env)) await matchEngine(source.env, (warning) => progress.say(warning));
  if (spec.files.length > 0)
    document.files = await (await import("../files/upload.ts")).uploadFiles(client, local, progress);
  const job = await client.submit(document, idempotencyKey);
  if (detach) {
    await (json ? printJson(job) : write(process.stdout, `${job.id}\n`));
    return 0;
  }
  return stayWith(client, job, { json, progress, env: source.env, greeting: `Submitted ${job.name} as ${job.id}.` });
}

export async function check(source: JobSource, options: RunOptions): Promise<number> {
  const { spec, local } = await loadJob(source);
  const progress = new Progress();
  for (const warning of spec.warnings) progress.say(warning);
  if (spec.files.length > 0)
    await (await import("../files/upload.ts")).checkLocalFiles(local, (remark) => progress.say(remark), 100);
  await printSpec(redacted(spec), options);
  return 0;
}

export async function schema(): Promise<number> {
  await printJson(jobFileSchema());
  return 0;
}

export const printSpec = (spec: object, { json }: RunOptions): Promise<void> =>
  json ? printJson(spec) : write(process.stdout, stringify(spec, { lineWidth: 0 }));
