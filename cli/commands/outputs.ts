import { join } from "node:path";
import type { JobView } from "../../core/job.ts";
import { outputName } from "../../core/spec/paths.ts";
import { counted, formatSize } from "../../core/units.ts";
import { unpack } from "../../transfer/folder.ts";
import { download } from "../../transfer/http.ts";
import { confined, readTar, verified } from "../../transfer/tar.ts";
import type { Client } from "../client.ts";
import { Failure, usageError } from "../failure.ts";
import { retried } from "../files/retried.ts";
import { Reporter } from "../render/reporter.ts";
import { plain, printJson, write } from "../render/text.ts";

export async function outputs(
  client: Client,
  reference: string,
  given: string | undefined,
  options: { json?: boolean; attempt?: number },
) {
  const job = await client.job(reference);
  const folder = given ?? `${job.name.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-/, "")}-outputs`;
  const saved = await fetchOutputs(client, job, folder, options.attempt, new Reporter());
  const line = ({ localPath, files, bytes }: (typeof saved)[number]) =>
    `${plain(localPath)}: ${counted(files, "file")}, ${formatSize(bytes)}\n`;
  await (options.json ? printJson(saved) : write(process.stdout, saved.map(line).join("")));
  return 0;
}

export async function fetchOutputs(
  client: Client,
  job: JobView,
  folder: string,
  attempt: number | undefined,
  reporter: Reporter,
) {
  if (job.spec.outputs.length === 0) throw usageError(`${job.name} has no outputs: its file names none.`);
  const kept = await client.outputs(job.id, attempt);
  if (kept.length === 0) {
    throw new Failure(
      job.verdict
        ? `${job.name} left no outputs. ${job.verdict.message}`
        : `${job.name} has no outputs yet: they are kept when it ends.`,
    );
  }
  for (const path of job.spec.outputs)
    if (!kept.some((output) => output.path === path)) reporter.say(`It left no ${path}.`);

  for (const output of kept) {
    if (output.attempt < (attempt ?? job.attempts.length))
      reporter.say(`${output.path} is as attempt ${output.attempt} left it.`);
    await retried(`Could not download ${output.path}`, () => {
      let done = 0;
      const onBytes = (count: number) => {
        done += count;
        reporter.transfer(`Downloading ${output.path}`, done, output.bytes);
      };
      async function* parts() {
        for (let part = 0; part < output.parts; part++) yield* download(await client.outputUrl(job.id, output, part));
      }
      return unpack(confined(readTar(verified(parts(), output, onBytes))), folder, outputName(output.path));
    }).finally(() => reporter.clear());
  }
  return kept.map(({ path, attempt, files, bytes }) => ({
    path,
    localPath: join(folder, outputName(path)),
    attempt,
    files,
    bytes,
  }));
}
