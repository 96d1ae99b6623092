// A pipeline's steps as a tree, in the order in which they can run.

import { describeCounts } from "../../core/array/counts.ts";
import { childNameOf } from "../../core/array/ids.ts";
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { inRunningOrder, namesNeededBy } from "../../core/pipeline/graph.ts";
import { nextTime } from "../../core/schedule/times.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { counted, formatDuration, inWords, isoTime } from "../../core/units.ts";
import { columns } from "./table.ts";
import { type Colors, plain, tinted } from "./text.ts";

/** A row for each step: its name on its branch, and then the cells that `cellsOf` gives. */
function branches<Step extends JobSpec>(steps: Step[], cellsOf: (step: Step, after: string) => string[]): string[] {
  const { ordered } = inRunningOrder(steps);
  const rows = ordered.map((step, place) => {
    const needed = namesNeededBy(step);
    const branch = `${place === ordered.length - 1 ? "└─" : "├─"} ${step.name}`;
    return [branch, ...cellsOf(step, needed.length > 0 ? `after ${inWords(needed)}` : "")];
  });
  return columns(rows);
}

export function stepTree(pipeline: JobView, steps: JobView[], colors: Colors): string[] {
  const lines = branches(
    steps.map((job) => ({ ...job.spec, job })),
    ({ job }, after) => [
      tinted(job.state, shownStateOf(job), colors),
      colors.dim(after),
      plain(withShortNames(describeStep(job), pipeline)),
    ],
  );
  return [colors.bold(pipeline.name), ...lines];
}

/** A step's whole name begins with its pipeline's, which the tree gives once, at its top. */
const withShortNames = (text: string, { name, spec }: JobView) =>
  (spec.pipeline?.jobs ?? []).reduce(
    (short, step) => short.replaceAll(` ${childNameOf(name, step)}`, ` ${step}`),
    text,
  );

/** For `berth check`. */
export function outlineOf({ name, schedule }: JobSpec, steps: JobSpec[]): string[] {
  const next = schedule && nextTime(schedule, Date.now());
  return [
    `${name} is a valid pipeline of ${counted(steps.length, "job")}. To see all their keys, add --as-file or --json.`,
    ...(next ? [`If you apply its schedule, the next run will be at ${isoTime(next)}.`] : []),
    ...branches(steps, (step, after) => [sizeOf(step), plain(step.image ?? "no image"), after]),
  ];
}

function sizeOf({ array, cluster }: JobSpec): string {
  if (cluster) return counted(cluster.nodes, "node");
  return array ? counted(array.count, "child", "children") : "";
}

function describeStep({ verdict, waiting, children, attempts, reused }: JobView): string {
  const last = attempts.at(-1);
  if (waiting) return waiting.message;
  if (!verdict) return children ? describeCounts(children) : `on ${last?.host}`;
  if (reused) return "It succeeded in an earlier run, so it was not run again.";
  if (verdict.reason !== "completed" || !last?.startedAt || !last.finishedAt) return verdict.message;
  return `It ran for ${formatDuration(Date.parse(last.finishedAt) - Date.parse(last.startedAt))} on ${last.host}.`;
}
