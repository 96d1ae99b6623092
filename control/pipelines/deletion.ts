// Deletes a removed pipeline's steps, and then the pipeline. A step that is an array is removed, and deletes itself.
import { isArray, type Pipeline } from "../../core/job/job.ts";
import { removed } from "../../core/job/removal.ts";
import { timeouts } from "../../core/limits.ts";
import { stepIdsOf } from "../../core/pipeline/steps.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import { deleteData, deleteJob, hasReruns, keptForReruns, setRemoval } from "../jobs/deletion.ts";
import { isFollowedUp } from "../jobs/follow-up.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { deleteUnmadeSteps } from "./make.ts";

type Fate = "deleted" | "kept" | "being deleted";

export async function deletePipeline(services: Services, parent: Pipeline): Promise<void> {
  const { clock } = services;
  const isNeeded = await hasReruns(services, parent);
  const fates = await inParallel(stepIdsOf(parent), (id) =>
    deleteStep(services, id, isNeeded).catch(skipUnreadable(services)),
  );
  if (fates.includes("being deleted"))
    return setRemoval(services, parent, { dueAt: clock.now() + timeouts.deletionMs, nextIndex: 0 });
  if (isNeeded || fates.includes("kept")) return setRemoval(services, parent, keptForReruns(clock.now()));

  await deleteUnmadeSteps(services, parent.id);
  await deleteJob(services, parent.id, parent);
}

async function deleteStep(services: Services, id: string, isNeeded: boolean): Promise<Fate> {
  const { jobs, queues, clock } = services;
  const step = await jobs.get(id);
  if (step && !(await isFollowedUp(services, step))) return "being deleted";
  if (isArray(step)) {
    if (step.removal?.isKeptForReruns && (await hasReruns(services, step))) return "kept";
    if (step.removal) await queues.advance(id);
    else await changeJob(services, id, (latest) => removed(latest, clock.now()));
    return "being deleted";
  }
  if (!isNeeded || step?.state !== "succeeded") return deleteJob(services, id, step).then(() => "deleted");
  return deleteData(services, step, true).then(() => "kept");
}
