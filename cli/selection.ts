// Which jobs a command is for: those that it names, or those that its selectors choose.

import { once } from "node:events";
import { createInterface } from "node:readline/promises";
import { eachOf } from "../core/each-of.ts";
import type { JobView } from "../core/job/job.ts";
import { DEFAULT_TEAM } from "../core/team/owner.ts";
import { counted } from "../core/units.ts";
import type { Client, JobSelectors } from "./client.ts";
import { exitCodes, Failure, inTermsOfFlags, usageError } from "./failure.ts";
import { selectorFlags } from "./job-flags.ts";
import { tell } from "./render/text.ts";

export interface SelectionOptions extends JobSelectors {
  limit?: number;
  yes?: boolean;
  json?: boolean;
}

export const hasSelectors = (options: SelectionOptions): boolean =>
  selectorFlags.some(({ name }) => options[name] !== undefined);

/** Lists the newest jobs first, or the children of `parent` in order. `limit` counts only the jobs that are `wanted`. */
export async function listSelected(
  client: Client,
  options: SelectionOptions & { all?: boolean },
  isWanted: (job: JobView) => boolean | Promise<boolean> = () => true,
): Promise<JobView[]> {
  const { all, name, state, reason, owner, team, label, since, parent, limit = Number.POSITIVE_INFINITY } = options;
  // Only the unfinished jobs are listed in no set order.
  const isOrdered =
    !!parent || (hasSelectors(options) ? !state || /succeeded|failed|stopped/i.test(String(state)) : all);
  const found = new Map<string, JobView>();
  try {
    for await (const job of client.jobs({ all, name, state, reason, owner, team, label, since, parent })) {
      if (await isWanted(job)) found.set(job.id, job);
      if (isOrdered && found.size >= limit) break;
    }
  } catch (error) {
    throw inTermsOfFlags(error);
  }
  if (found.size === 0) await warnOfUnknownTeam(client, team);
  return (parent ? [...found.values()] : [...found.values()].sort((a, b) => (a.id < b.id ? 1 : -1))).slice(0, limit);
}

/**
 * Explains why `--team` selected nothing, if the name may be mistyped. The API does not list a private team to outsiders,
 * so they get the same words for it as for a team that does not exist.
 */
export async function warnOfUnknownTeam(client: Client, team: string | undefined): Promise<void> {
  if (team === undefined || team === DEFAULT_TEAM) return;
  // An older control plane has no teams, and a failed look-up must not fail the command.
  const visible = await client.teams().catch(() => undefined);
  if (!visible || visible.some(({ name }) => name === team)) return;
  tell(`There is no team named ${JSON.stringify(team)}, or it is private. To list the teams: berth team ls`);
}

/** Every named job is looked up before anything is done, so that a mistyped name changes nothing. */
export async function chooseJobs(
  client: Client,
  references: string[],
  options: SelectionOptions,
  isWanted?: (job: JobView) => boolean | Promise<boolean>,
): Promise<JobView[]> {
  if (references.length > 0 === hasSelectors(options))
    throw usageError(
      `Name the jobs, or choose them with selectors such as --label or --state${references.length > 0 ? ", but not both" : ""}.`,
    );
  if (references.length === 0) return listSelected(client, options, isWanted);
  const named = await eachOf(references, (reference) => client.job(reference));
  return [...new Map(named.map((job) => [job.id, job])).values()];
}

/** Asks before selectors are acted on. `verb` is what will be done, as in "stop". */
export async function confirm(verb: string, jobs: JobView[], options: SelectionOptions): Promise<void> {
  if (!hasSelectors(options) || jobs.length === 0) return;
  const children = jobs.reduce((sum, job) => sum + (job.children?.total ?? 0), 0);
  const what = counted(jobs.length, "job") + (children > 0 ? `, with ${counted(children, "child", "children")}` : "");
  if (options.yes) return tell(`This will ${verb} ${what}.`);
  if (!process.stdin.isTTY)
    throw usageError(`This would ${verb} ${what}. Berth cannot ask for confirmation without a terminal, so add --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await Promise.race([
    terminal.question(`This will ${verb} ${what}. Continue? [y/N] `).catch(() => ""),
    once(terminal, "close"),
  ]);
  terminal.close();
  if (!/^y(es)?$/i.test(String(answer).trim())) throw new Failure("Nothing was done.", exitCodes.stopped);
}

/** One job that was named gives its record, and anything else gives a list. */
export const asJsonResult = <T>(references: string[], results: T[]): T | T[] | undefined =>
  references.length === 1 ? results[0] : results;
