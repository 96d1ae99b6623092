import { resolve } from "node:path";
import { stringify } from "yaml";
import { asJobFile } from "../../core/spec/as-file.ts";
import { type JobSpec, redacted } from "../../core/spec/job-spec.ts";
import { jobFileSchema } from "../../core/spec/json-schema.ts";
import { isOnlySecrets } from "../../core/spec/secrets.ts";
import { counted } from "../../core/units.ts";
import type { Client, Submitted } from "../client.ts";
import type { LocalFiles } from "../files/upload.ts";
import { type JobSource, loadJob } from "../job-source.ts";
import { Progress } from "../render/progress.ts";
import { printJson, write } from "../render/text.ts";
import { uninterrupted } from "../signals.ts";
import { readTarget } from "../target.ts";
import { stayWith } from "./attach.ts";
import { matchEngine } from "./local.ts";

export interface RunOptions {
  json?: boolean;
  detach?: boolean;
  idempotencyKey?: string;
  quiet?: boolean;
  stopOnSignal?: boolean;
  asFile?: boolean;
}

export async function run(client: Client, source: JobSource, options: RunOptions): Promise<number> {
  const { document, spec, local, list } = await loadJob(source);
  const progress = new Progress(options.quiet);
  for (const warning of spec.warnings) progress.say(warning);
  if (!readTarget(source.env)) await matchEngine(source.env, (warning) => progress.say(warning));
  if (spec.files.length > 0)
    document.files = await (await import("../files/upload.ts")).uploadLocalFiles(client, local, progress);
  if (list) await (await import("../files/send.ts")).uploadItemList(client, list);
  return submitAndStay(
    client,
    () => client.submitOnce(document, options.idempotencyKey),
    progress,
    source.env,
    options,
  );
}

export async function submitAndStay(
  client: Client,
  submit: () => Promise<Submitted>,
  progress: Progress,
  env: NodeJS.ProcessEnv,
  { json, detach, stopOnSignal }: RunOptions,
): Promise<number> {
  // A command that ended during this would leave a job whose id nobody knows.
  const { result, wasInterrupted } = await uninterrupted(submit);
  const { job, isNew } = result;
  const earlier = `This idempotency key has been used before, so nothing new was submitted. This is the earlier job: ${job.name}, ${job.id}.`;
  if (!isNew) progress.print(`berth: ${earlier}`);
  if (detach) {
    await (json ? printJson(job) : write(process.stdout, `${job.id}\n`));
    return 0;
  }
  const children = job.children ? ` It has ${counted(job.children.total, "child", "children")}.` : "";
  const greeting = isNew ? `Submitted ${job.name} as ${job.id}.${children}` : `Attached to ${job.name}, ${job.id}.`;
  return stayWith(client, job, { json, progress, env, greeting, stopOnSignal, wasInterrupted });
}

export async function check(source: JobSource, options: RunOptions): Promise<number> {
  const { spec, local, list } = await loadJob(source);
  const progress = new Progress();
  for (const warning of spec.warnings) progress.say(warning);
  if (spec.files.length > 0)
    await (await import("../files/upload.ts")).checkLocalFiles(local, (remark) => progress.say(remark), 100);
  await printSpec(options.asFile ? await runnableFile(spec, local, list?.file) : redacted(spec), options);
  return 0;
}

/** It can be saved in any folder, so its local paths are absolute. It holds no password. */
async function runnableFile(spec: JobSpec, local: LocalFiles, listFile: string | undefined): Promise<object> {
  const { pathOf } = await import("../files/upload.ts");
  const files = spec.files.map((file) => ({ ...file, localPath: file.localPath && pathOf(local, file.localPath) }));
  const auth = spec.registryAuth;
  const registryAuth =
    auth && !isOnlySecrets(auth.password) ? { ...auth, password: "${{ env.REGISTRY_PASSWORD }}" } : auth;
  return { ...asJobFile({ ...spec, files, registryAuth }), ...(listFile && { each: resolve(listFile) }) };
}

export async function schema(): Promise<number> {
  await printJson(jobFileSchema());
  return 0;
}

export const printSpec = (spec: object, { json }: RunOptions): Promise<void> =>
  json ? printJson(spec) : write(process.stdout, stringify(spec, { lineWidth: 0 }));
