// berth ps. It imports none of the schemas that `berth status` needs, since loading those would take most of its time.

import { describeCounts } from "../../core/array/counts.ts";
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { formatDuration } from "../../core/units.ts";
import type { Client } from "../client.ts";
import { titledColumns } from "../render/table.ts";
import { colorsFor, plain, printJson, printLines, tinted } from "../render/text.ts";
import { hasSelectors, listSelected, type SelectionOptions } from "../selection.ts";

const colors = colorsFor(process.stdout);

export async function ps(client: Client, options: SelectionOptions & { all?: boolean }): Promise<number> {
  const jobs = await listSelected(client, options);
  const isShared = new Set(jobs.map(({ owner }) => owner)).size > 1;
  const hasTeams = new Set(jobs.map(({ team }) => team)).size > 1;
  const row = (job: JobView) => [
    job.id,
    job.name,
    ...(isShared ? [shortOwner(job.owner)] : []),
    ...(hasTeams ? [job.team] : []),
    tinted(job.state, shownStateOf(job), colors),
    job.waiting ? "" : (job.attempts.at(-1)?.host ?? ""),
    `${formatDuration(Date.now() - Date.parse(job.submittedAt))} ago`,
    reasonOf(job),
  ];
  const titles = [
    "ID",
    "NAME",
    ...(isShared ? ["OWNER"] : []),
    ...(hasTeams ? ["TEAM"] : []),
    "STATE",
    "HOST",
    "SUBMITTED",
    "REASON",
  ];
  const nothing = hasSelectors(options)
    ? "No job matches."
    : options.all
      ? "No jobs yet. Try: berth run -- echo hi"
      : "No unfinished jobs. To see finished ones too: berth ps -a";
  await (options.json
    ? printJson(jobs)
    : printLines(jobs.length > 0 ? titledColumns(titles, jobs.map(row)) : [nothing]));
  return 0;
}

function reasonOf({ verdict, waiting, children }: JobView): string {
  if (verdict?.reason === "exit_nonzero") return `exit_nonzero (${verdict.exitCode})`;
  const own = plain(verdict?.reason ?? waiting?.message ?? "");
  if (!children) return own;
  return own ? `${own} (${describeCounts(children)})` : describeCounts(children);
}
