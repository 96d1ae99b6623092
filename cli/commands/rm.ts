import { eachOf } from "../../core/each-of.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { usageError } from "../failure.ts";
import { printJson, printLines, tell } from "../render/text.ts";
import { asJsonResult, chooseJobs, confirm, type SelectionOptions } from "../selection.ts";

export async function rm(client: Client, references: string[], options: SelectionOptions): Promise<number> {
  const jobs = await chooseJobs(client, references, options, ({ verdict }) => !!verdict);
  const unfinished = jobs.find(({ verdict }) => !verdict);
  if (unfinished) throw usageError(`${unfinished.name} has not ended. Stop it first: berth stop ${unfinished.id}`);
  const child = jobs.find(({ parent }) => parent);
  if (child)
    throw usageError(`A child cannot be deleted by itself. To delete the whole array: berth rm ${child.parent}`);
  await confirm("delete", jobs, options);
  const lines = await eachOf(jobs, async (job) => describe(job, (await client.remove(job)).isKeptForReruns));
  await (options.json
    ? printJson(asJsonResult(references, jobs))
    : printLines(jobs.length > 0 ? lines : ["No finished job matches."]));
  for (const name of references.filter((reference) => jobs.some((job) => job.name === reference))) {
    const older = await client.job(name).catch(() => undefined);
    if (older?.name === name) tell(`An older job is also named ${name}. To delete that too: berth rm ${older.id}`);
  }
  return 0;
}

function describe({ id, name, children }: JobView, isKeptForReruns: boolean): string {
  const withChildren = children?.total ? `, with its ${counted(children.total, "child", "children")}` : "";
  const kept = isKeptForReruns ? " The outputs that a rerun has taken from it are kept until that rerun goes." : "";
  return `Deleted ${name} (${id})${withChildren}.${kept}`;
}
