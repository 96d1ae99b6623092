import { statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import type { JobView } from "../../core/job/job.ts";
import { outputName } from "../../core/spec/paths.ts";
import { counted, formatSize } from "../../core/units.ts";
import { isWithin, unpack } from "../../transfer/folder.ts";
import type { Entry } from "../../transfer/tar.ts";
import type { Client } from "../client.ts";
import { Failure, usageError } from "../failure.ts";
import { entriesOf } from "../files/download.ts";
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
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    throw usageError(`${folder} is not a folder.`);
  const saved = await fetchOutputs(client, job, folder, options.attempt, new Reporter());
  const line = ({ localPath, files, size }: (typeof saved)[number]) =>
    `${plain(localPath)}: ${counted(files, "file")}, ${formatSize(size)}\n`;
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
    if (output.leftOut)
      reporter.say(
        `${output.path} lacks ${counted(output.leftOut, "path")} that could not be read. See: berth status ${job.id}`,
      );
    await retried(`Could not download ${output.path}`, () => {
      let done = 0;
      const onBytes = (count: number) => {
        done += count;
        reporter.transfer(`Downloading ${output.path}`, done, output.bytes);
      };
      return unpack(
        remarked(entriesOf(client, job.id, output, onBytes), output.path, reporter),
        folder,
        outputName(output.path),
      );
    }).finally(() => reporter.clear());
  }
  return kept.map(({ path, attempt, files, size }) => ({
    path,
    localPath: join(folder, outputName(path)),
    attempt,
    files,
    size,
  }));
}

async function* remarked(entries: AsyncIterable<Entry>, path: string, reporter: Reporter): AsyncGenerator<Entry> {
  const stray = { count: 0, first: "" };
  for await (const entry of entries) {
    const { name, type, linkname = "" } = entry;
    if (
      type === "symlink" &&
      (isAbsolute(linkname) || !isWithin(".", join(dirname(name), linkname))) &&
      stray.count++ === 0
    )
      stray.first = join(path, name);
    yield entry;
  }
  if (stray.count > 0)
    reporter.say(
      `${counted(stray.count, "link")} in ${path}, such as ${stray.first}, came without what lay outside it.`,
    );
}
