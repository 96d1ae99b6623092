// Writes down what a dispatch pass has decided. A write that fails delays the jobs that it is about, and no others.

import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { withRefusalNoted, withShortLaunches } from "../../core/capacity/launch-history.ts";
import { type Host, isLeaving } from "../../core/host/host.ts";
import type { Waiting } from "../../core/job/job.ts";
import { type Job, openAttempt } from "../../core/job/job.ts";
import { keepingRoomIdle, keptWaiting, movedToOwnLane, passedOver, placed, refused } from "../../core/job/lifecycle.ts";
import { batchSizes } from "../../core/limits.ts";
import { type Decided, hasMoreToRecord, isForRoom, isForTeam, type Placement } from "../../core/queue/decision.ts";
import type { LatecomerPlan } from "../../core/queue/latecomers.ts";
import { SECOND } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import { advanceJob } from "../jobs/advance.ts";
import { type NewAttempt, reserveRoom, withdraw } from "../jobs/attempts.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { tryAgainAfter } from "./hints.ts";

/** Gives how many jobs have left the queue, and how many placements found their room gone. */
export async function carryOut(
  services: Services,
  { decisions, moves, endings }: LatecomerPlan & { endings: Host[] },
  hosts: Host[],
): Promise<{ dequeued: number; withdrawn: number }> {
  const counts = { dequeued: 0, withdrawn: 0 };
  const failures: unknown[] = [];
  const failed = (error: unknown): undefined => void failures.push(error);

  const placements = decisions.flatMap(({ job, decision }) => (decision.kind === "place" ? { job, ...decision } : []));
  // All hosts share these turns, which keep a large pass within Step Functions' limit on starts.
  const inTurn = pLimit(batchSizes.concurrency);
  const placeOn = async (host: Host) => {
    // The attempts are written first: a reservation that names no attempt would have nobody to release it.
    const ofHost = placements.filter(({ placement }) => placement.host === host.name);
    const written = await inTurn.map(ofHost, ({ job, placement }) => place(services, job, placement).catch(failed));
    const wanted = written.flatMap((one) => one?.needsRoom ?? []);
    const held = await reserveRoom(services, wanted, host);
    counts.withdrawn += wanted.length - held.length;
    counts.dequeued += written.filter(Boolean).length - (wanted.length - held.length);
    await inTurn.map(wanted, (one) => (held.includes(one) ? startExecution : withdraw)(services, one).catch(failed));
  };
  const record = async ({ job, decision }: Decided) => {
    await recordDecision(services, { job, decision });
    if (decision.kind === "refuse") counts.dequeued++;
  };
  const taking = new Set(placements.map(({ placement }) => placement.host));
  await Promise.all([
    inParallel(
      hosts.filter(({ name }) => taking.has(name)),
      (host) => placeOn(host).catch(failed),
    ),
    inParallel(decisions, (decided) => record(decided).catch(failed)),
    inParallel(moves, ({ job, ableHosts }) =>
      changeJob(services, job.id, (latest) => movedToOwnLane(latest, ableHosts), job).catch(failed),
    ),
    inParallel(endings, (host) => end(services, host).catch(failed)),
  ]);

  await tryAgainAfter(services, failures);
  return counts;
}

/**
 * The numbers in "waiting for room" move with every pass. In a long queue they are brought up to date only when the job
 * is hinted, or after a sweep.
 */
export function worthRecording(decisions: Decided[], hints: { jobIds: string[]; isFromSweep: boolean }): Decided[] {
  if (decisions.length <= batchSizes.shortQueue) return decisions;
  const refreshed = hints.isFromSweep ? batchSizes.refreshedWaits : 0;
  return decisions.filter(({ job, decision }, index) => {
    const hasOnlyNewNumbers =
      decision.kind === "wait" && !hasMoreToRecord(decision) && isSameWait(decision.waiting, job.waiting);
    return !hasOnlyNewNumbers || index < refreshed || hints.jobIds.includes(job.id);
  });
}

const isSameWait = (waiting: Waiting, before: Waiting | null) =>
  isForRoom(waiting) ? isForRoom(before) : isForTeam(waiting) && waiting.reason === before?.reason;

/** Writes the job's attempt. No room is needed if the job has moved on since it was read, or if its parent reserves the room. */
async function place(services: Services, job: Job, placement: Placement): Promise<{ needsRoom?: NewAttempt }> {
  const { clock, log } = services;
  const after = await changeIfUnmoved(services, job, (latest) => placed(latest, placement, clock.now()));
  const attempt = after && openAttempt(after);
  if (!attempt || attempt.host !== placement.host) return {};
  if (!attempt.node || !job.parent) return { needsRoom: { job, attempt } };
  log.info("round placed", { jobId: job.parent, round: attempt.number });
  // Within this pass, so that the next one finds the room of every rank reserved.
  await advanceJob(services, job.parent);
  return {};
}

async function startExecution(
  { executions, clock, log, measure }: Services,
  { job, attempt }: NewAttempt,
): Promise<void> {
  log.info("attempt placed", { jobId: job.id, attemptId: attempt.id, host: attempt.host });
  if (attempt.number === 1) measure("QueueWait", (clock.now() - Date.parse(job.submittedAt)) / SECOND);
  await executions.start({ attemptId: attempt.id, generation: 1 });
}

async function recordDecision(services: Services, { job, decision }: Decided): Promise<void> {
  const now = services.clock.now();
  if (decision.kind === "wait") {
    const { waiting, fault, passedOverBy, shortLaunches, startsKeepingRoomIdle } = decision;
    await changeIfUnmoved(services, job, (latest) => {
      const noted = shortLaunches ? withShortLaunches(latest, shortLaunches) : latest;
      const kept = keptWaiting(fault ? withRefusalNoted(noted, fault, now) : noted, waiting, now, decision);
      const marked = startsKeepingRoomIdle ? keepingRoomIdle(kept, startsKeepingRoomIdle) : kept;
      return passedOverBy ? passedOver(marked, passedOverBy, now) : marked;
    });
  }
  if (decision.kind === "refuse")
    await changeIfUnmoved(services, job, (latest) => refused(latest, decision.verdict, now));
}

/** A decision is void if the job has been placed since it was read, or has been given the size that its array has learned. */
function changeIfUnmoved(services: Services, read: Job, change: (job: Job) => Job) {
  const isUnmoved = (latest: Job) =>
    latest.placements === read.placements && isDeepStrictEqual(latest.grown, read.grown);
  return changeJob(services, read.id, (latest) => (isUnmoved(latest) ? change(latest) : latest), read);
}

/** Conditional on the revision that was found idle. From then on no room can be reserved on it. */
async function end({ hosts, queues, log }: Services, found: Host): Promise<void> {
  const leave = (host: Host): Host => (host.revision === found.revision ? { ...host, intent: "remove" } : host);
  const after = await hosts.update(found.name, leave, found);
  if (!after || !isLeaving(after)) return;
  log.info("instance no longer needed", { host: found.name });
  await queues.check({ hosts: [found.name] });
}
