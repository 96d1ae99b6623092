// Puts a job on the lists of the jobs that it waits for. It reads each of them only after that, so an ending cannot be
// missed: either the ending finds this job on the list, or this job finds the ending.
import { childIdOf, parentIdOf } from "../../core/array/ids.ts";
import { unmadeChildOf } from "../../core/array/parent.ts";
import { type DependantKind, NO_DEPENDANTS, withDependants } from "../../core/dependency/awaited.ts";
import { listed } from "../../core/dependency/release.ts";
import { isArray, type Job } from "../../core/job/job.ts";
import { timeouts } from "../../core/limits.ts";
import { dependenciesOf } from "../../core/spec/dependencies.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { sendAdvance } from "../queue/hints.ts";
import { applyEndings, endingOf } from "./release.ts";

/**
 * The mark on the job's own record is written first. That is what has its ending, and its deletion, read the list.
 * Gives the job as it is once the list has been written.
 */
export async function addDependants(
  services: Services,
  targetId: string,
  kind: DependantKind,
  ids: string[],
): Promise<Job | undefined> {
  const { jobs } = services;
  const hasNoUse = (target: Job) => (kind === "reading" ? target.removal : target.verdict);
  const known = await jobs.get(targetId);
  const mark = (latest: Job) =>
    latest.hasDependants || hasNoUse(latest) ? latest : { ...latest, hasDependants: true };
  const marked = known && (await changeJob(services, targetId, mark, known));
  if (!marked || hasNoUse(marked)) return marked;
  await jobs.dependants.upsertUnlessDeleted(targetId, NO_DEPENDANTS, (before) => withDependants(before, kind, ids));
  const target = await jobs.get(targetId);
  // The deletion may have read the job before it had the mark.
  if (!target) await jobs.dependants.deleteForGood(targetId);
  return target;
}

export async function listWithTargets(services: Services, job: Job): Promise<void> {
  const { jobs, clock } = services;
  const followed = job.progress ? dependenciesOf(job.spec).filter(({ sameIndex }) => sameIndex) : [];
  await inParallel(followed, ({ id = "" }) => addDependants(services, id, "following", [job.id]));

  let isAnyUnmade = false;
  const targetIds = [...new Set(job.awaited?.jobs.map(({ id }) => id))];
  const endings = await inParallel(targetIds, async (id) => {
    // The parent is read first. If it had ended by then, a child that has no record afterwards will never have one.
    const parentId = parentIdOf(id);
    const parent = parentId ? await jobs.get(parentId) : undefined;
    const target = await addDependants(services, id, "waiting", [job.id]);
    if (target) return target.verdict ? [await endingOf(services, target)] : [];
    isAnyUnmade ||= !!parent && !parent.verdict;
    if (parent && !parent.verdict) return [];
    // In an array that is being removed, a child before the cursor may have been made and then deleted.
    const isUnmade = isArray(parent) && (!parent.removal || id >= childIdOf(parent.id, parent.progress.cursor.index));
    return [{ id, job: isUnmade ? unmadeChildOf(parent) : undefined, missingOutputs: [] }];
  });
  await applyEndings(services, job.id, endings.flat(), (latest) =>
    isAnyUnmade ? latest : listed(latest, clock.now()),
  );
  if (isAnyUnmade) await sendAdvance(services, job.id, timeouts.relistSeconds);
}
