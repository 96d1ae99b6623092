// Why a job ended, with what its log adds to its verdict. For an array: its failures by reason, and its children's sizes.

import { stripVTControlCharacters } from "node:util";
import { childIdOf } from "../../core/array/ids.ts";
import { describeVariables } from "../../core/array/own-variables.ts";
import type { Spread } from "../../core/array/spread.ts";
import { memoryForRerun, otherFittingMemory } from "../../core/array/summary.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted, formatDuration, formatSize } from "../../core/units.ts";
import { describeIndexes, describeLearning, failuresByReason } from "../../core/verdict/children.ts";
import type { Client } from "../client.ts";
import { tail } from "../tail.ts";
import { stepTree } from "./steps.ts";
import { columns } from "./table.ts";
import { type Colors, indented, plain, verdictLines } from "./text.ts";

const STDERR_LINES = { job: 10, child: 3 };
const FAILED_STEPS_SHOWN = 3;
const LINE_LENGTH = 200;

/** An error is printed last, so a log is not searched far back for one. */
const PAGES_SEARCHED = 8;

/** What is to be shown after the job's verdict, or after its state. */
export async function detailsOf(client: Client, job: JobView, colors: Colors): Promise<string[]> {
  if (job.pipeline) return pipelineLines(client, job, colors);
  if (job.children && job.spec.cluster) return nodeLines(client, job, colors);
  if (job.children) return [...(await failureLines(client, job, colors)), ...sizeLines(job, colors)];
  const lines = job.verdict?.reason === "exit_nonzero" ? await lastErrors(client, job, STDERR_LINES.job, colors) : [];
  return lines.length > 0 ? indented([colors.dim("The last lines of the job's stderr:"), ...lines]) : [];
}

/** The tree of its steps, and then more about the first few that failed by themselves. */
async function pipelineLines(client: Client, pipeline: JobView, colors: Colors): Promise<string[]> {
  const steps: JobView[] = [];
  for await (const step of client.children(pipeline)) steps.push(step);
  const failed = steps.filter(
    ({ state, verdict, children }) =>
      state === "failed" &&
      verdict?.reason !== "dependency_failed" &&
      (!children || children.states.failed !== children.reasons.dependency_failed),
  );
  const explained = failed.slice(0, FAILED_STEPS_SHOWN).map(async (step) => {
    // The pipeline's own hint says how to run an array's failures again.
    const verdict = step.verdict && { ...step.verdict, hint: step.children ? null : step.verdict.hint };
    return ["", ...(verdict ? verdictLines(step, verdict, colors) : []), ...(await detailsOf(client, step, colors))];
  });
  return steps.length > 0 ? ["", ...stepTree(pipeline, steps, colors), ...(await Promise.all(explained)).flat()] : [];
}

/** A row for each rank, and then the last errors of the one that failed first. */
async function nodeLines(client: Client, job: JobView, colors: Colors): Promise<string[]> {
  const ranks: JobView[] = [];
  for await (const rank of client.children(job)) ranks.push(rank);
  const culprit = ranks.find(({ index }) => index === job.verdict?.evidence.rank);
  const rows = ranks.map((rank) => [
    plain(rank.name),
    rank.attempts.at(-1)?.host ?? "",
    rank.verdict?.reason ?? rank.attempts.at(-1)?.verdict?.reason ?? rank.state,
    rank === culprit ? colors.bold("the first cause") : "",
  ]);
  const errors = culprit ? await lastErrors(client, culprit, STDERR_LINES.job, colors) : [];
  const ofCulprit =
    errors.length > 0 ? [colors.dim(`The last lines of rank ${culprit?.index}'s stderr:`), ...errors] : [];
  return ranks.length > 0 ? ["", ...indented([...columns(rows), ...ofCulprit])] : [];
}

async function lastErrors(client: Client, job: JobView, lines: number, colors: Colors): Promise<string[]> {
  if (job.attempts.length === 0) return [];
  // If the log cannot be read, the verdict is shown without these lines.
  const read = await tail(client.impatient(), job, { lines, stream: "stderr", mostPages: PAGES_SEARCHED }).catch(
    () => {},
  );
  const text = Buffer.concat(read?.frames.map(({ bytes }) => bytes) ?? []).toString();
  return text.split("\n").flatMap((line) => {
    // A progress bar draws over its own line, and a terminal shows only the last drawing.
    const shown = plain(stripVTControlCharacters(line.trimEnd().split("\r").at(-1) ?? "")).slice(0, LINE_LENGTH);
    return shown ? `${colors.dim("│")} ${shown}` : [];
  });
}

async function failureLines(client: Client, { id, children, summary }: JobView, colors: Colors): Promise<string[]> {
  const groups = failuresByReason(children?.reasons ?? {}).map(async ([reason, count]) => {
    const indexes = summary?.examples[reason] ?? [];
    const title = [counted(count, "child", "children"), describeIndexes(count, indexes)].filter(Boolean).join(", ");
    const examples = await Promise.all(
      (reason === "stopped" || reason === "skipped" ? [] : indexes).map((index) => client.job(childIdOf(id, index))),
    );
    // Children that never had a host all have the same to say.
    const shown = examples.filter((child, index) => index === 0 || child.attempts.length > 0);
    // One reason can have several causes, each with its own hint. Neighbours with the same hint share its line.
    const hints = shown.map(({ verdict }) => reason !== "exit_nonzero" && verdict?.hint);
    const bodies = shown.map(async (child, place) => {
      const hint = hints[place] !== hints[place + 1] && hints[place];
      return [
        `${child.name}${ownVariables(child)}: ${plain(child.verdict?.message ?? "")}`,
        ...indented(await lastErrors(client, child, STDERR_LINES.child, colors)),
        ...(hint ? [`${colors.dim("Hint:")} ${plain(hint)}`] : []),
      ];
    });
    return ["", `${colors.bold(reason)}: ${title}`, ...indented((await Promise.all(bodies)).flat())];
  });
  return (await Promise.all(groups)).flat();
}

function ownVariables(child: JobView): string {
  const text = describeVariables(child);
  return text ? ` (${plain(text)})` : "";
}

function sizeLines({ summary, verdict, spec }: JobView, colors: Colors): string[] {
  const { runMs, peakMemoryBytes, outgrownBytes, learned, inherited } = summary ?? {};
  const larger = memoryForRerun(summary);
  const fitting = otherFittingMemory({ summary, spec });
  const row = (label: string, spread: Spread | undefined, format: (value: number) => string) =>
    spread
      ? [
          [
            colors.dim(label),
            `least ${format(spread.least)}`,
            `median ${format(spread.median)}`,
            `most ${format(spread.most)}`,
          ],
        ]
      : [];
  const lines = [
    ...columns([...row("Run time", runMs, formatDuration), ...row("Peak memory", peakMemoryBytes, formatSize)]),
    fitting && `A memory limit of ${fitting} would have been enough for every child that ran.`,
    outgrownBytes &&
      `To fit every child, resources.memory must be more than ${formatSize(outgrownBytes)}. Try ${larger}.`,
    // Once the array has ended, its verdict names the learned size.
    !verdict && learned && describeLearning(learned),
    inherited &&
      `This rerun also has the outputs of the ${counted(inherited.children, "child", "children")} that had already succeeded in ${inherited.from}.`,
  ].filter((line) => typeof line === "string");
  return lines.length > 0 ? ["", ...lines] : [];
}
