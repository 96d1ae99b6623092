// The migration from format 1. A job takes the new format when it is next written, so a finished job is never touched,
// and there is no point at which the migration could be left half done.
import { batchSizes } from "../../core/limits.ts";
import { isOfFormat1 } from "../../core/queue/lane.ts";
import { withDeploy } from "../../core/stack/upgrade.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import type { LaneFront } from "../ports/store.ts";

export async function switchFormatWhenSafe({ jobs, latestDeploy, clock, log }: Services): Promise<void> {
  if (await jobs.upgrade.isDone()) return;
  const deploy = (await latestDeploy?.()) ?? { state: "sole" };
  if (await jobs.upgrade.change((before) => withDeploy(before, deploy, clock.now())))
    log.info("jobs are now stored in format 2", {});
}

/** Writing a job sorts it into its lane. The old release reads those keys too, so this need not wait for the switch. */
export async function sortOldQueue(services: Services, fronts: LaneFront[]): Promise<void> {
  const oldLanes = fronts.filter(({ lane }) => isOfFormat1(lane));
  const depth = Math.ceil(batchSizes.migratedJobs / oldLanes.length);
  for (const { lane } of oldLanes) {
    const { entries } = await services.jobs.lanes.front(lane, depth);
    await inParallel(entries, ({ id }) =>
      changeJob(services, id, (job) => (job.state === "queued" ? { ...job } : job)),
    );
    services.log.info("queued jobs sorted into lanes", { count: entries.length });
  }
}
