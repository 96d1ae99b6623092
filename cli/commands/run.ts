import { resolve } from "node:path";
import { stringify } from "yaml";
import { countChildren } from "../../core/array/counts.ts";
import { asJobFile, asPipelineFile } from "../../core/spec/as-file.ts";
import { whyNoSuchGpu } from "../../core/spec/gpu-vendors.ts";
import { type JobSpec, redacted } from "../../core/spec/job-spec.ts";
import { jobFileSchema } from "../../core/spec/json-schema.ts";
import { sectionsOf } from "../../core/spec/pipeline-file.ts";
import { withoutLogins } from "../../core/spec/repos.ts";
import { isOnlySecrets, secretsIn } from "../../core/spec/secrets.ts";
import type { Client, Submitted } from "../client.ts";
import { usageError } from "../failure.ts";
import { type JobSource, type LoadedWork, loadWork } from "../job-source.ts";
import { Progress } from "../render/progress.ts";
import { printJson, printLines, write } from "../render/text.ts";
import { Interrupts } from "../signals.ts";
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
  /** The command is `berth apply`. */
  isApplying?: boolean;
}

export async function run(client: Client, source: JobSource, options: RunOptions): Promise<number> {
  const { document, spec, steps = [], sections } = await loadWork(source);
  const progress = new Progress(options.quiet);
  for (const warning of spec.warnings) progress.say(warning);
  const isLocal = !readTarget(source.env);
  if (isLocal) await matchEngine(source.env, (warning) => progress.say(warning));
  if (sections.some(({ local, localRepo, list }) => list || localRepo || local.files.length > 0))
    await (await import("../files/send.ts")).uploadSections(client, sections, progress);
  for (const name of await unsetSecrets(client, [spec, ...steps]))
    progress.say(
      `The secret ${name} is not set, so the notice that uses it cannot be sent. Set it with: berth secret set ${name}`,
    );
  if (spec.schedule) return (await import("./schedule.ts")).apply(client, document, isLocal, options);
  if (options.isApplying) await (await import("./schedule.ts")).warnIfStillScheduled(client, spec.name);
  return submitAndStay(
    client,
    () => client.submitOnce(document, options.idempotencyKey),
    progress,
    source.env,
    options,
  );
}

/** Any other secret that is missing fails its job. One in `notify` would only leave somebody waiting for a notice. */
async function unsetSecrets(client: Client, specs: JobSpec[]): Promise<string[]> {
  const names = secretsIn(...specs.flatMap(({ notify = [] }) => notify.map(({ url }) => url)));
  const stored = names.length > 0 ? await client.secrets() : [];
  return names.filter((name) => !stored.some((secret) => secret.name === name));
}

export async function submitAndStay(
  client: Client,
  submit: () => Promise<Submitted>,
  progress: Progress,
  env: NodeJS.ProcessEnv,
  { json, detach, stopOnSignal }: RunOptions,
): Promise<number> {
  const interrupts = new Interrupts();
  const { job, isNew } = await submit();
  const earlier = `This idempotency key has been used before, so nothing new was submitted. This is the earlier job: ${job.name}, ${job.id}.`;
  if (!isNew) progress.print(`berth: ${earlier}`);
  if (detach) {
    interrupts.stopHolding();
    await (json ? printJson(job) : write(process.stdout, `${job.id}\n`));
    return 0;
  }
  const children = job.children ? ` It has ${countChildren(job)}.` : "";
  const greeting = isNew ? `Submitted ${job.name} as ${job.id}.${children}` : `Attached to ${job.name}, ${job.id}.`;
  return stayWith(client, job, { json, progress, env, greeting, stopOnSignal, interrupts });
}

export async function check(source: JobSource, options: RunOptions): Promise<number> {
  const work = await loadWork(source);
  const { spec, steps, sections } = work;
  const progress = new Progress();
  const [noSuchGpu] = (steps ?? [spec]).flatMap((one) => whyNoSuchGpu(one) ?? []);
  if (noSuchGpu) throw usageError(`resources.gpu: ${noSuchGpu}`);
  for (const warning of spec.warnings) progress.say(warning);
  const distinct = new Map(sections.map(({ local }) => [JSON.stringify(local.files), local]));
  for (const local of distinct.values()) {
    if (local.files.length > 0)
      await (await import("../files/upload.ts")).checkLocalFiles(local, (remark) => progress.say(remark), 100);
  }
  for (const { localRepo } of sections)
    if (localRepo) await (await import("../repos/upload-repo.ts")).checkLocalRepo(localRepo);
  if (options.asFile) await printSpec(await runnableFile(work), options);
  else if (steps && !options.json) await printLines((await import("../render/steps.ts")).outlineOf(spec, steps));
  else if (options.json) await printJson({ ...redacted(spec), steps: steps?.map(redacted) });
  // Nodes are stored as the children of an array, which a person who wrote `nodes` has no need to see.
  else await printSpec({ ...redacted(spec), ...(spec.cluster && { array: undefined }) }, options);
  return 0;
}

/** The printed file can be saved in any folder, so its local paths are absolute. It holds no password, and no notice's URL. */
async function runnableFile({ spec, steps, sections }: LoadedWork): Promise<object> {
  const { pathOf } = await import("../files/upload.ts");
  const folder = sections[0]?.local.folder ?? ".";
  const withAbsolutePath = <Sent extends { localPath?: string }>(sent: Sent): Sent => ({
    ...sent,
    localPath: sent.localPath && pathOf({ folder }, sent.localPath),
  });
  const portable = (one: JobSpec): JobSpec => {
    const auth = one.registryAuth;
    return {
      ...one,
      repo: one.repo && withAbsolutePath({ ...one.repo, url: one.repo.url && withoutLogins(one.repo.url) }),
      files: one.files.map(withAbsolutePath),
      registryAuth:
        auth && !isOnlySecrets(auth.password) ? { ...auth, password: "${{ env.REGISTRY_PASSWORD }}" } : auth,
      notify: one.notify?.map(({ url, when }) => ({
        url: isOnlySecrets(url) ? url : "${{ secrets.notify_url }}",
        when,
      })),
    };
  };
  const file = steps ? asPipelineFile(portable(spec), steps.map(portable)) : asJobFile(portable(spec));
  for (const { fields } of sectionsOf(file)) {
    const { sha256 } = Object(Object(fields.each).archive);
    const list = sections.find((section) => section.list && section.list.each.archive.sha256 === sha256)?.list;
    if (list) fields.each = resolve(list.file);
  }
  return file;
}

export async function schema(): Promise<number> {
  await printJson(jobFileSchema());
  return 0;
}

export const printSpec = (spec: object, { json }: RunOptions): Promise<void> =>
  json ? printJson(spec) : write(process.stdout, stringify(spec, { lineWidth: 0 }));
