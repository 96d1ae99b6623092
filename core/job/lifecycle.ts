// Every change that a job record can go through. Each returns the very same record when there is nothing to change,
// so that applying one twice, or late, is harmless.

import { newProgress } from "../array/progress.ts";
import { timeouts } from "../limits.ts";
import { newPipelineProgress } from "../pipeline/progress.ts";
import type { Report } from "../protocol/protocol.ts";
import { isForTeam, type Placement, type Wait } from "../queue/decision.ts";
import { type JobSpec, withoutPassword } from "../spec/job-spec.ts";
import { isoTime } from "../units.ts";
import { type StopCause, whyStopped } from "../verdict/stop.ts";
import { type Verdict, verdictOf } from "../verdict/verdict.ts";
import { type Attempt, attemptIdOf, findAttempt, isParent, isRank, type Job, type Waiting } from "./job.ts";
import { afterAttempt } from "./retry.ts";
import { noUsage } from "./usage.ts";

export const FOR_DISPATCH: Waiting = { reason: "dispatch", message: "Looking for a host." };

const NO_LAUNCHES = { failures: 0, shortages: 0 };

export function newJob(id: string, { owner, team }: Pick<Job, "owner" | "team">, spec: JobSpec, now: number): Job {
  return {
    format: 1,
    revision: 0,
    id,
    name: spec.name,
    owner,
    team,
    state: "queued",
    waiting: FOR_DISPATCH,
    waitingSince: now,
    verdict: null,
    submittedAt: isoTime(now),
    finishedAt: null,
    stopRequestedAt: null,
    spec,
    attempts: [],
    placements: 0,
    grown: {},
    launches: NO_LAUNCHES,
    ...(spec.array && { progress: newProgress(spec.array.count) }),
    ...(spec.pipeline && { pipeline: newPipelineProgress(spec.pipeline.jobs) }),
  };
}

export function keptWaiting(
  job: Job,
  waiting: Waiting,
  now: number,
  { isOwnTrouble, isSecondWait }: Pick<Wait, "isOwnTrouble" | "isSecondWait"> = {},
): Job {
  const sameReason =
    job.waiting?.reason === waiting.reason &&
    !job.waitsOutTrouble === !isOwnTrouble &&
    !job.isInSecondWait === !isSecondWait;
  if (job.state !== "queued" || job.isParked || (sameReason && job.waiting?.message === waiting.message)) return job;
  // A wait for a busy fleet, or for the job's team, is no part of a shortage.
  const launches =
    waiting.reason === "busy" || isForTeam(waiting) ? { ...job.launches, shortSince: undefined } : job.launches;
  return {
    ...job,
    launches,
    waiting,
    waitsOutTrouble: isOwnTrouble,
    isInSecondWait: isSecondWait,
    waitingSince: sameReason ? job.waitingSince : now,
  };
}

export function passedOver(job: Job, by: Wait["passedOverBy"], now: number): Job {
  const isNews = job.passedOverAt === undefined || (by === "team" && !job.isPassedOverByTeam);
  if (job.state !== "queued" || !isNews) return job;
  return { ...job, passedOverAt: job.passedOverAt ?? now, isPassedOverByTeam: by === "team" || undefined };
}

export const keepingRoomIdle = (job: Job, keepsRoomIdle: Job["keepsRoomIdle"]): Job =>
  job.state === "queued" && job.keepsRoomIdle !== keepsRoomIdle ? { ...job, keepsRoomIdle } : job;

/** Moves a queued job to the lane of those jobs like it that as many hosts could hold. */
export const movedToOwnLane = (job: Job, ableHosts: number): Job =>
  job.state === "queued" && job.ableHosts !== ableHosts ? { ...job, ableHosts } : job;

export const refused = (job: Job, verdict: Verdict, now: number): Job =>
  job.state === "queued" ? finished(job, verdict, now) : job;

export function placed(job: Job, placement: Placement, now: number): Job {
  if (job.state !== "queued") return job;
  const attempt: Attempt = {
    id: attemptIdOf(job.id, job.placements + 1),
    number: job.attempts.length + 1,
    ...placement,
    placedAt: isoTime(now),
    startedAt: null,
    finishedAt: null,
    verdict: null,
    pull: { failures: 0 },
    outputs: [],
    timeline: [],
    usage: noUsage(),
    stage: "placed",
    seq: 0,
    execution: { generation: 1, dueAt: now + timeouts.betweenStepsMs },
  };
  const attempts = [...job.attempts, attempt];
  return {
    ...job,
    state: "provisioning",
    waiting: null,
    waitsOutTrouble: undefined,
    isInSecondWait: undefined,
    isParked: undefined,
    passedOverAt: undefined,
    isPassedOverByTeam: undefined,
    keepsRoomIdle: undefined,
    placements: job.placements + 1,
    attempts,
    launches: NO_LAUNCHES,
  };
}

const ROOM_TAKEN = verdictOf(
  "internal_error",
  "provision",
  "The chosen host no longer had room when Berth tried to reserve it.",
  {
    evidence: { cause: "room" },
  },
);

/**
 * Takes back a placement whose room could not be reserved. It was never an attempt, and leaves no trace. A command is started
 * only after a report has moved its job on from `provisioning`, so a late withdrawal can waste a container, but never a run.
 */
export function withdrawn(job: Job, attemptId: string, now: number): Job {
  if (findAttempt(job, attemptId)?.verdict || job.attempts.at(-1)?.id !== attemptId) return job;
  if (job.state !== "provisioning") return job;
  // The other ranks have their attempts of this round already, so this one has to stay on the record too.
  if (isRank(job)) return closed(job, attemptId, ROOM_TAKEN, now);
  return requeued({ ...job, attempts: job.attempts.slice(0, -1) }, FOR_DISPATCH, now, now);
}

export function stopRequested(job: Job, now: number, stoppedFor?: StopCause): Job {
  if (job.verdict || job.stopRequestedAt) return job;
  const asked = { ...job, stopRequestedAt: isoTime(now), stoppedFor, awaited: undefined };
  // A parent ends when its children have.
  return job.state === "queued" && !isParent(job) ? stoppedInQueue(asked, now) : asked;
}

const stateAt = {
  placed: "provisioning",
  pulling: "pulling",
  pulled: "creating",
  created: "creating",
  running: "running",
} as const;

/** Copies a shim's news onto the attempt. An ending is `closed`'s to record. */
export function reported(job: Job, report: Report): Job {
  const attempt = findAttempt(job, report.attemptId);
  if (!attempt || attempt.verdict || report.seq <= attempt.seq) return job;
  const { seq, stage, pull, transfer, timeline, usage, evidence } = report;
  const startedAt = evidence.startedAt === undefined ? null : isoTime(evidence.startedAt);
  const finishedAt = startedAt && evidence.endedAt !== undefined ? isoTime(evidence.endedAt) : null;
  const news = {
    storedLogBytes: report.log.from,
    seq,
    stage,
    pull,
    transfer,
    timeline,
    usage,
    outputs: evidence.outputs,
  };
  const next = withAttempt(job, { ...attempt, ...news, startedAt, finishedAt });
  return stage === "ended" ? next : { ...next, state: stateAt[stage] };
}

/** Closes an attempt, and in the same stroke ends the job or queues it again. */
export function closed(job: Job, attemptId: string, verdict: Verdict, now: number): Job {
  const open = findAttempt(job, attemptId);
  if (!open || open.verdict) return job;
  const finishedAt = open.finishedAt ?? (open.startedAt && isoTime(now));
  const attempt = { ...open, verdict, finishedAt, closedAt: isoTime(now), transfer: undefined };
  const next = withAttempt(job, attempt);
  if (isRank(job)) return job.stopRequestedAt ? finished(next, verdict, now) : waitingForRanks(next, now);
  const move = afterAttempt(next, attempt, verdict, now);
  if (move.kind === "end") return finished(next, move.verdict, now);
  const waiting: Waiting = { reason: move.delayMs > 0 ? "backoff" : "dispatch", message: move.message };
  return requeued({ ...next, grown: move.grown }, waiting, now + move.delayMs, now);
}

/** A rank is not final until its parent has weighed all the endings of the round, and has decided against another. */
export function waitingForRanks(job: Job, now: number): Job {
  const ended = job.attempts.at(-1)?.verdict;
  const message = `${ended ? `Attempt ${job.attempts.length} ended as ${ended.reason}. ` : ""}Waiting for the job's other nodes.`;
  return { ...job, state: "queued", isParked: true, waiting: { reason: "nodes", message }, waitingSince: now };
}

export const withAttempt = (job: Job, attempt: Attempt): Job => ({
  ...job,
  attempts: job.attempts.map((other) => (other.id === attempt.id ? attempt : other)),
});

function requeued(job: Job, waiting: Waiting, waitingSince: number, now: number): Job {
  return job.stopRequestedAt ? stoppedInQueue(job, now) : { ...job, state: "queued", waiting, waitingSince };
}

function stoppedInQueue(job: Job, now: number): Job {
  const last = job.attempts.at(-1);
  const { stoppedFor } = job;
  const when = last?.verdict
    ? `after attempt ${last.number} had ended as ${last.verdict.reason}`
    : "before it had a host";
  const evidence = { ...(stoppedFor && { stoppedFor }) };
  return finished(job, verdictOf("stopped", "schedule", `${whyStopped(stoppedFor)}, ${when}.`, { evidence }), now);
}

export function finished<Kind extends Job>(job: Kind, verdict: Verdict, now: number): Kind {
  const { reason } = verdict;
  const state =
    reason === "completed" ? "succeeded" : reason === "stopped" || reason === "skipped" ? "stopped" : "failed";
  const spec = withoutPassword(job.spec);
  return {
    ...job,
    spec,
    state,
    waiting: null,
    awaited: undefined,
    isParked: undefined,
    verdict,
    finishedAt: isoTime(now),
  };
}
