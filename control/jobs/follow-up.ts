// Does what a job's ending calls for: see core/job/follow-up.ts.
import { announcementOf } from "../../core/job/announcement.ts";
import { areNoticesDue, withChoresDone } from "../../core/job/follow-up.ts";
import type { Chore, Job } from "../../core/job/job.ts";
import { timeouts } from "../../core/limits.ts";
import { releaseDependants } from "../dependencies/release.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { changeJob } from "./change.ts";
import { sendEvent } from "./event.ts";

const CHORES: Record<Chore, (services: Services, job: Job) => Promise<void>> = {
  dependants: releaseDependants,
  event: sendEvent,
  task: async ({ tasks, clock }, job) => tasks?.answer(job.taskToken ?? "", announcementOf(job, clock.now()).job),
};

/** One chore that fails holds up no other. Gives the job as it then is. */
export async function followUp(services: Services, job: Job): Promise<Job | undefined> {
  const { queues, clock, log, measure } = services;
  const { owed = [] } = job.followUp ?? {};
  const failures: unknown[] = [];
  const giveUpAt = Date.parse(job.finishedAt ?? "") + timeouts.ownTroubleMs;
  const tryToDo = (chore: Chore) =>
    CHORES[chore](services, job).then(
      () => [chore],
      (error) => {
        // A dependant would wait for ever, so that chore alone is never given up.
        if (chore === "dependants" || clock.now() < giveUpAt) return void failures.push(error);
        log.error("follow-up given up", { jobId: job.id, chore, error });
        measure("Defects", 1);
        return [chore];
      },
    );
  const done = (await inParallel(owed, tryToDo)).flatMap((chore) => chore ?? []);
  const after =
    owed.length > 0
      ? await changeJob(services, job.id, (latest) => withChoresDone(latest, done, clock.now()), job)
      : job;
  if (failures.length > 0) throw failures[0];
  // The ending's own message has usually brought the first try by now.
  if (after && owed.length === 0 && areNoticesDue(after, clock.now())) await queues.notify(job.id);
  return after;
}

/** Whether the job's ending has been made known, so that its record may go. Its notices get at least one try. */
export async function isFollowedUp(services: Services, job: Job): Promise<boolean> {
  const after = job.followUp ? await followUp(services, job) : job;
  return !after?.notices?.some(({ state, problem }) => state === "pending" && problem === undefined);
}
