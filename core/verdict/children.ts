// The verdict on an array, from those on its children.

import { rootIdOf } from "../array/ids.ts";
import { countFailed, countStopped, outgrownBytesOf, type Progress } from "../array/progress.ts";
import { memoryForRerun } from "../array/summary.ts";
import type { ArrayParent, Job } from "../job/job.ts";
import { counted, formatSize, withCommas } from "../units.ts";
import { sentences } from "./case.ts";
import { type Reason, reasons, type Verdict, verdictOf } from "./verdict.ts";

const children = (count: number) => counted(count, "child", "children");

/** The parent's counts are complete. `unmade` is how many of its children never got a record. */
export function verdictOnChildren(parent: ArrayParent, unmade: number): Verdict {
  const { id, progress, stopRequestedAt, grown } = parent;
  const { total, ended, halt, source } = progress;
  const [completed, failed] = [ended.completed ?? 0, countFailed(progress)];
  const evidence = { total, completed, failed, stopped: countStopped(progress) };
  if (halt?.cause === "dependency" && unmade === total) return halt.verdict;
  if (completed + (ended.skipped ?? 0) === total) {
    const reason = completed === 0 && total > 0 ? "skipped" : "completed";
    return verdictOf(reason, "run", sentences(describeSuccess(progress), describeLearning(grown)), { evidence });
  }
  const message = sentences(
    stopRequestedAt ? "Stopped on request." : undefined,
    `${withCommas(completed)} of ${source ? `the ${children(total)} in this rerun` : children(total)} completed.`,
    ...failuresByReason(ended).map(([reason, count]) => describeGroup(reason, count, progress.examples[reason])),
    describeHalt(parent, unmade),
    describeLearning(grown),
  );
  // In a pipeline the flag would change every step.
  const memory = parent.parent ? undefined : memoryForRerun({ outgrownBytes: outgrownBytesOf(progress) });
  const command = `berth rerun ${rootIdOf(id)} --failed${memory ? ` --memory ${memory}` : ""}`;
  const hint = sentences(
    // Until a child can get a host, a rerun would only fail in the same way.
    halt?.cause === "no_host" ? (halt.verdict.hint ?? undefined) : undefined,
    `To run again only the children that did not succeed: ${command}`,
  );
  return verdictOf(stopRequestedAt ? "stopped" : "children_failed", "run", message, { hint, evidence });
}

function describeSuccess({ total, ended: { completed = 0, skipped }, source }: Progress): string {
  if (skipped) return `${withCommas(completed)} of ${children(total)} completed, and the rest were not needed.`;
  if (total > 0)
    return `${total === 1 ? "The only child" : `All ${children(total)}`} ${source ? "that ran again " : ""}completed.`;
  return source
    ? `Every child had succeeded in ${source}, so none was run again. This rerun has their outputs.`
    : "The array has no children to run.";
}

/** Each reason but `completed` with its count, the most common first. `stopped` is last, since it is no cause. */
export const failuresByReason = (counts: Progress["ended"]): [Reason, number][] =>
  reasons
    .flatMap((reason): [Reason, number][] =>
      reason !== "completed" && counts[reason] ? [[reason, counts[reason]]] : [],
    )
    .toSorted(([one, a], [other, b]) => Number(one === "stopped") - Number(other === "stopped") || b - a);

export function describeIndexes(count: number, indexes: number[] = []): string {
  if (indexes.length === 0) return "";
  return `${count > indexes.length ? "such as " : ""}${indexes.length === 1 ? "index" : "indexes"} ${indexes.join(", ")}`;
}

function describeGroup(reason: Reason, count: number, indexes?: number[]): string {
  const which = describeIndexes(count, indexes);
  return `${children(count)} ended as ${reason}${which && ` (${which})`}.`;
}

function describeHalt({ progress: { halt }, spec }: ArrayParent, unmade: number): string | undefined {
  switch (halt?.cause) {
    case "max_failures":
      return `More children failed than max_failures allows (${spec.array.maxFailures}), so the rest were stopped.`;
    case "no_host":
      return sentences(
        unmade > 0 ? `No child could get a host, so Berth did not try the other ${children(unmade)}.` : undefined,
        halt.verdict.message,
      );
    case "dependency":
      return `Berth did not create the last ${children(unmade)}, because the array that they depend on ended without creating the matching children.`;
    case "bad_list":
      return `The list of items cannot be read, so ${children(unmade)} could not be created: ${halt.detail}.`;
    case undefined:
      return undefined;
  }
}

export function describeLearning({ memoryBytes, diskBytes }: Job["grown"]): string | undefined {
  const sizes = [
    memoryBytes && `${formatSize(memoryBytes)} of memory`,
    diskBytes && `${formatSize(diskBytes)} of disk`,
  ];
  const learned = sizes.filter(Boolean).join(" and ");
  return learned ? `Most children needed ${learned}, so later children start with that much.` : undefined;
}
