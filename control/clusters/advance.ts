// Moves the ranks of a job on several nodes through their round: see core/cluster/round.ts. It runs after each piece of a
// rank's news, and from the sweep. Any number of these may run at once, and each may die anywhere.

import { childIdOf } from "../../core/array/ids.ts";
import { withBatch } from "../../core/array/parent.ts";
import { newRank, observedRanks, ranksOf } from "../../core/cluster/parent.ts";
import { movedOn, roundOf } from "../../core/cluster/round.ts";
import { type ArrayParent, isArray, type Job, openAttempt } from "../../core/job/job.ts";
import { inParallel } from "../in-parallel.ts";
import { reserveOrWithdraw } from "../jobs/attempts.ts";
import { changeJob } from "../jobs/change.ts";
import { createChildren } from "../jobs/create.ts";
import type { Services } from "../ports/services.ts";

/** A job that ends before it has any ranks, as when a dependency has failed, ends like an array with no children. */
export const runsRanks = (job: Job | undefined): job is ArrayParent =>
  isArray(job) &&
  !!job.spec.cluster &&
  job.progress.total > 0 &&
  (job.progress.open.length > 0 || !(job.stopRequestedAt || job.progress.halt));

export async function advanceCluster(services: Services, found: ArrayParent): Promise<void> {
  const { jobs, queues, clock, log } = services;
  const parent = await changeJob(services, found.id, withRanksOpen, found);
  if (!runsRanks(parent) || parent.verdict) return;
  const read = await jobs.getAll(ranksOf(parent).map((rank) => childIdOf(parent.id, rank)));
  if (read.length < parent.progress.total) return makeRanks(services, parent, read);
  const round = roundOf(parent, read.toSorted(byRank));
  if (!round) return queues.advance(parent.id);

  const ranks = await inParallel(
    round.ranks,
    async (rank) => (await changeJob(services, rank.id, (latest) => movedOn(latest, round, clock.now()), rank)) ?? rank,
  );
  await startExecutions(services, ranks);
  const observe = (latest: Job) => (isArray(latest) ? observedRanks(latest, ranks, clock.now()) : latest);
  const after = await changeJob(services, parent.id, observe, parent);
  if (after?.verdict) log.info("cluster ended", { jobId: after.id, reason: after.verdict.reason });
}

const byRank = (a: Job, b: Job) => (a.index ?? 0) - (b.index ?? 0);

/** This is written before the ranks are made, so that whoever removes the job later finds them. */
function withRanksOpen(job: Job): Job {
  if (!runsRanks(job) || job.verdict || job.progress.open.length > 0) return job;
  return withBatch(job, ranksOf(job), { index: job.progress.total, position: 0 });
}

/** Rank 0 is made last, since it can be placed as soon as it exists. */
async function makeRanks(services: Services, parent: ArrayParent, existing: Job[]): Promise<void> {
  const missing = ranksOf(parent)
    .filter((rank) => !existing.some(({ index }) => index === rank))
    .map((rank) => newRank(parent, rank, services.clock.now()));
  const isMaster = ({ index }: Job) => index === 0;
  await createChildren(
    services,
    missing.filter((rank) => !isMaster(rank)),
    missing.filter(isMaster),
  );
  if (parent.stopRequestedAt) await services.queues.advance(parent.id);
}

/** No rank's execution is started unless all have their room. A rank whose room is gone ends the round. */
async function startExecutions(services: Services, ranks: Job[]): Promise<void> {
  const starting = ranks.flatMap((job) => {
    const attempt = job.state === "provisioning" && openAttempt(job);
    return attempt ? [{ job, attempt }] : [];
  });
  const haveRoom = await inParallel(starting, (wanted) => reserveOrWithdraw(services, wanted));
  if (haveRoom.includes(false)) return;
  await inParallel(starting, ({ attempt }) => services.executions.start({ attemptId: attempt.id, generation: 1 }));
}
