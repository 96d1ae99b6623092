// Counts a pipeline's steps, and ends it after the last. It runs after each piece of a step's news, and from the sweep.
import { childIdOf } from "../../core/array/ids.ts";
import { isPipeline, type Job, type Pipeline } from "../../core/job/job.ts";
import { arrayLimits } from "../../core/limits.ts";
import { withStepsCounted } from "../../core/pipeline/parent.ts";
import { stepIdsOf } from "../../core/pipeline/steps.ts";
import { changeJob } from "../jobs/change.ts";
import { stopJobs } from "../jobs/stop.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { deleteUnmadeSteps, makeSteps } from "./make.ts";

export async function advancePipeline(services: Services, found: Pipeline): Promise<void> {
  const { jobs, queues, clock, log } = services;
  const before = found.pipeline.isMade || found.verdict ? found : await makeSteps(services, found);
  if (!isPipeline(before) || before.verdict) return;

  const openIds = before.pipeline.open.map((position) => childIdOf(before.id, position));
  const isFromIndex = openIds.length > arrayLimits.readWithoutIndex && !before.stopRequestedAt;
  const waiting = new Set(isFromIndex ? await jobs.waitingChildren(before) : []);
  const read = (ids: string[]) => jobs.getAll(ids, skipUnreadable(services));
  const open = await read(openIds.filter((id) => !waiting.has(id)));
  const isOver = open.length === openIds.length && open.every(({ verdict }) => verdict);
  // Whoever made the steps may have died before they deleted the specs.
  if (isOver) await deleteUnmadeSteps(services, before.id).catch(skipUnreadable(services));
  const seen = isOver ? await read(stepIdsOf(before)) : open;
  const count = (latest: Job) => (isPipeline(latest) ? withStepsCounted(latest, seen, clock.now()) : latest);
  const after = await changeJob(services, before.id, count, before);
  if (after?.verdict) return log.info("pipeline ended", { jobId: after.id, reason: after.verdict.reason });

  if (before.stopRequestedAt) await stopJobs(services, open);
  // The index may not have shown the latest endings yet, and no further news may come to tell of them.
  if (isFromIndex && after?.revision !== before.revision) await queues.advance(before.id);
}
