// Makes a schedule's runs, and keeps its files from expiring. Any number of these may run at once, and each may die anywhere.

import { ulid } from "ulid";
import type { Job } from "../../core/job/job.ts";
import { finished, newJob } from "../../core/job/lifecycle.ts";
import { inputLimits, timeouts } from "../../core/limits.ts";
import { type Run, type Schedule, withFilesRenewed, withRunMade, withTimeTaken } from "../../core/schedule/schedule.ts";
import { jobFile } from "../../core/spec/job-file.ts";
import { notifyField } from "../../core/spec/notify.ts";
import { parseWork } from "../../core/spec/pipeline-file.ts";
import { dueAtIn } from "../../core/stack/table.ts";
import { DEFAULT_TEAM } from "../../core/team/owner.ts";
import { mayUseSecretsIn } from "../../core/team/rules.ts";
import { findTeam, teamNameOf } from "../../core/team/team.ts";
import { SECOND } from "../../core/units.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { Access } from "../api/access.ts";
import { ApiError, invalidBody } from "../api/problem.ts";
import { submitNew } from "../api/submit.ts";
import { uploadsOf } from "../api/uploads.ts";
import { inParallel } from "../in-parallel.ts";
import { createJob, setGoing } from "../jobs/create.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

const CLOCK_MARGIN_MS = 100;
/** A delay is given in whole seconds, so a message that is on time can come more than a second after its due time. */
const ON_TIME_MS = 2 * SECOND;

/** For the sweep. A schedule that falls due before the next sweep gets a delayed message, so that its run starts on time. */
export async function sweepSchedules(services: Services): Promise<void> {
  const due = await services.schedules.dueBy(
    services.clock.now() + timeouts.scheduleLookaheadMs,
    inputLimits.schedules,
  );
  await inParallel(due, ({ id, sortKey }) => advanceScheduleAt(services, id, dueAtIn(sortKey)));
}

export async function advanceIfDueSoon(services: Services, { name, nextAt }: Schedule): Promise<void> {
  if (nextAt !== undefined && nextAt < services.clock.now() + timeouts.scheduleLookaheadMs)
    await advanceScheduleAt(services, name, nextAt);
}

/** The margin is for a timer that fires a moment early, and for the difference between two functions' clocks. */
function advanceScheduleAt({ queues, clock }: Services, name: string, time: number): Promise<void> {
  const seconds = time <= clock.now() ? 0 : Math.ceil((time + CLOCK_MARGIN_MS - clock.now()) / SECOND);
  return queues.check({ hosts: [], schedule: name }, seconds);
}

export async function advanceSchedule(services: Services, name: string): Promise<void> {
  const { schedules, clock } = services;
  const work = async () => {
    const read = await schedules.get(name);
    if (!read) return;
    // A run is made even if this fails, since its files are good for days yet.
    const renewal = read.renewAt <= clock.now() ? renewFiles(services, read) : undefined;
    await Promise.allSettled([renewal]);
    const after = read.starting ? read : await takeDueTime(services, read);
    if (after?.starting) await makeRun(services, after, after.starting);
    await renewal;
    // The sweep sends one message for a schedule. If that was for the renewal, or for a time that had already passed, the
    // next time may come before the next sweep, and needs a message of its own.
    const isLate = read.nextAt !== undefined && clock.now() - read.nextAt > ON_TIME_MS;
    if (after && (renewal || (isLate && after.nextAt !== read.nextAt))) await advanceIfDueSoon(services, after);
  };
  await work().catch(skipUnreadable(services));
}

export async function renewFiles({ schedules, blobs, clock }: Services, read: Schedule): Promise<void> {
  const parsed = parseWork(read.document);
  const uploads = parsed.ok ? uploadsOf(read.owner, parsed.value) : [];
  await inParallel(uploads, async ({ stored }) => stored && blobs.renew(stored.key));
  await schedules.update(read.name, (latest) => withFilesRenewed(latest, read, clock.now()));
}

/** A job that cannot be read might never be seen to end, and must not hold up its schedule for ever. */
export const lastRunOf = async (services: Services, { last }: Schedule): Promise<Job | undefined> =>
  last && services.jobs.get(last.jobId).catch(skipUnreadable(services));

export async function unfinishedRunOf(services: Services, schedule: Schedule): Promise<Job | undefined> {
  const job = await lastRunOf(services, schedule);
  return job?.verdict ? undefined : job;
}

async function takeDueTime(services: Services, read: Schedule): Promise<Schedule | undefined> {
  const { schedules, clock, log } = services;
  if (read.nextAt === undefined || read.nextAt > clock.now()) return read;
  const seen = { jobId: ulid(clock.now()), isLastUnfinished: !!(await unfinishedRunOf(services, read)) };
  const after = await schedules.update(read.name, (latest) => withTimeTaken(latest, read, seen, clock.now()), read);
  if (after?.skipped?.count !== read.skipped?.count) log.info("due time skipped", { schedule: read.name });
  return after;
}

/** Submits the run as its owner would. A run that would be refused ends at once with the cause, so that its notices go out. */
export async function makeRun(services: Services, schedule: Schedule, run: Run): Promise<void> {
  const { jobs, schedules, log } = services;
  const { name, owner, ownerArn, isOwnerAdmin = false, document } = schedule;
  const submitRun = async () => {
    // Its owner may have joined another team since. Only `default` is left by doing so.
    const team = schedule.team === DEFAULT_TEAM ? undefined : schedule.team;
    const parsed = parseWork({ team, ...document, schedule: undefined });
    if (!parsed.ok) throw invalidBody(parsed.problems);
    const adapt = async (job: Job) => ({ ...job, schedule: name });
    const access = await Access.of(services, { name: owner, arn: ownerArn, isAdmin: isOwnerAdmin });
    await submitNew(services, { ...parsed.value, access, owner, freshId: run.jobId, adapt });
  };
  // A slow repeat of this must not bring back a run that has been made, has ended and has been deleted.
  if (!(await jobs.get(run.jobId)) && !(await jobs.wasDeleted(run.jobId))) {
    await submitRun().catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      return refuseRun(services, schedule, run, error);
    });
  }
  await schedules.update(name, (latest) => withRunMade(latest, run));
  log.info("scheduled run made", { schedule: name, jobId: run.jobId });
}

async function refuseRun(services: Services, schedule: Schedule, run: Run, refusal: ApiError) {
  const { name, document } = schedule;
  const now = services.clock.now();
  const team = findTeam(await services.teams.all(), teamNameOf(schedule));
  // A refusal must not be a way to use a secret that the team may no longer use.
  const notify = notifyField.safeParse(document.notify).data?.filter(({ url }) => mayUseSecretsIn(team, url));
  const spec = { ...jobFile.parse({ name }), notify };
  const [cause] = refusal.message.split("\n");
  const verdict = verdictOf("start_failed", "schedule", `Berth refused this run of the schedule. ${cause}`, {
    hint: "Fix that, and apply the schedule's file again.",
  });
  const job = finished({ ...newJob(run.jobId, schedule, spec, now), schedule: name }, verdict, now);
  if (await createJob(services, job)) await setGoing(services, [job]);
}
