// What a change of a job must cause. The writer does these at once, and each may be done twice. If the writer dies
// first, the change itself holds what the sweep needs to do them later:
//
//   answerStep      An open attempt falls due within minutes, and gets a new execution. A closed attempt keeps its
//                   token, and its room is released only after the token has been answered again.
//   answerRun       The same, for the token that has an item of its own: see run-token.ts.
//   dispatch        The job is in its lane, or among the paused jobs under the time when it is due.
//   checkHost       The job has `stopRequestedAt`, which each check of its host reads.
//   advance         An unfinished parent is on a list that the sweep goes through, and so is a removed job.
//   followUp        The job is listed with what its ending still calls for: see follow-up.ts. So it is for `notify`.
//   publish         The room of the attempt that ended the job is released only after the event has been sent again.
//   countVerdict    Nothing. It is only a metric and a line in the log.
import type { Outcome } from "../stack/state-machine.ts";
import type { Reason } from "../verdict/verdict.ts";
import { closesAttempt } from "./follow-up.ts";
import { type Attempt, findAttempt, isParent, isRank, isStopWanted, type Job, openAttempt } from "./job.ts";
import { keepsTokenApart } from "./run-token.ts";
import { outcomeOf } from "./step-outcome.ts";

export type Effect =
  | { kind: "answerStep"; token: string; outcome: Outcome }
  | { kind: "answerRun"; attempt: Attempt }
  | { kind: "dispatch"; dueAt: number }
  | { kind: "checkHost"; host: string }
  | { kind: "advance"; jobId: string }
  | { kind: "followUp" | "notify" | "publish" }
  /** With no `attemptId`, the job was refused in the queue. */
  | { kind: "countVerdict"; reason: Reason; attemptId?: string };

export function effectsOf(before: Job, after: Job): Effect[] {
  const advance: Effect[] = [{ kind: "advance", jobId: after.id }];
  if (before.removal) return [];
  // A writer whose reply was lost can find that the job which it ended has been removed since. The ending still counts.
  if (after.removal) return [...effectsOf(before, { ...after, removal: undefined }), ...advance];
  const ofAny = [...ofEnding(before, after), ...ofChild(before, after)];
  if (!isParent(after))
    return [...ofAttempt(before, after), ...ofQueue(before, after), ...ofStop(before, after), ...ofAny];
  const mayMoveOn = (after.stopRequestedAt && !before.stopRequestedAt) || (before.awaited && !after.awaited);
  return mayMoveOn && !after.verdict ? [...advance, ...ofAny] : ofAny;
}

/** `before` is absent for a job that has its verdict from the start. */
export function* ofEnding(before: Job | undefined, after: Job): Generator<Effect> {
  if (before?.verdict || !after.verdict) return;
  if (after.followUp?.owed.length) yield { kind: "followUp" };
  if (after.followUp?.noticesAt !== undefined) yield { kind: "notify" };
  if (closesAttempt(before, after)) yield { kind: "publish" };
}

/** A parent follows whether each child waits and what for, has a host, or has ended. It also follows each stage of a rank. */
function* ofChild(before: Job, after: Job): Generator<Effect> {
  const isNews = before.waiting?.reason !== after.waiting?.reason || !before.verdict !== !after.verdict;
  const hasRankMoved = isRank(after) && before.attempts.at(-1)?.stage !== after.attempts.at(-1)?.stage;
  if (after.parent && (isNews || hasRankMoved || (isRank(after) && before.stopRequestedAt !== after.stopRequestedAt)))
    yield { kind: "advance", jobId: after.parent };
}

function* ofAttempt(before: Job, after: Job): Generator<Effect> {
  const wasOpen = openAttempt(before);
  const attempt = wasOpen && findAttempt(after, wasOpen.id);
  if (!attempt) return;
  const waiter = wasOpen.execution.parked;
  const outcome = waiter && outcomeOf(attempt, waiter.step, waiter.pullFailures);
  if (outcome) yield { kind: "answerStep", token: waiter.token, outcome };
  if (attempt.verdict && keepsTokenApart(after, "Run")) yield { kind: "answerRun", attempt };
  if (attempt.verdict) yield { kind: "countVerdict", reason: attempt.verdict.reason, attemptId: attempt.id };
}

function* ofQueue(before: Job, after: Job): Generator<Effect> {
  const laneFacts = ({ ableHosts, grown }: Job) => [ableHosts, grown.memoryBytes, grown.diskBytes].join();
  const hasChangedLane = laneFacts(before) !== laneFacts(after);
  const isInLane = (job: Job) => job.state === "queued" && !job.awaited && !job.isParked;
  if (isInLane(after) && (!isInLane(before) || hasChangedLane)) yield { kind: "dispatch", dueAt: after.waitingSince };
  if (before.state === "queued" && !before.isParked && after.verdict && !after.stopRequestedAt)
    yield { kind: "countVerdict", reason: after.verdict.reason };
}

function* ofStop(before: Job, after: Job): Generator<Effect> {
  const [was, attempt] = [openAttempt(before), openAttempt(after)];
  if (attempt && isStopWanted(after, attempt) && !(was && isStopWanted(before, was)))
    yield { kind: "checkHost", host: attempt.host };
  // A queued job may have been keeping room from those behind it.
  if (!attempt && after.stopRequestedAt && !before.stopRequestedAt) yield { kind: "dispatch", dueAt: 0 };
}
