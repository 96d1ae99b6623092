// When a step has its answer, and what becomes of its task token.

import { timeouts } from "../limits.ts";
import { hasReached } from "../protocol/protocol.ts";
import { type Outcome, parkSeconds, type Step } from "../stack/state-machine.ts";
import { SECOND } from "../units.ts";
import type { Phase } from "../verdict/verdict.ts";
import { type Attempt, type Job, openAttempt } from "./job.ts";
import { withAttempt } from "./lifecycle.ts";

const phasesAfter: Record<Step, Phase[]> = {
  AwaitHost: [],
  Pull: ["create", "run", "collect"],
  Create: ["run", "collect"],
  Run: [],
};

/** The answer that the record holds for `step`, if it holds one. `pullFailures` is the count when the step began. */
export function outcomeOf(attempt: Attempt, step: Step, pullFailures: number): Outcome | undefined {
  if (attempt.verdict) {
    // An execution ends in the step in which its attempt did, however far ahead of it the attempt has got.
    const isPast = phasesAfter[step].includes(attempt.verdict.phase);
    return isPast ? { next: "proceed" } : { next: "end", reason: attempt.verdict.reason };
  }
  const goal = ({ AwaitHost: "pulling", Pull: "pulled", Create: "created", Run: undefined } as const)[step];
  // This is the barrier before the start: a rank stays in its Create step until its parent lets it go on.
  if (step === "Create" && attempt.node?.isHeld) return undefined;
  if (goal && hasReached(attempt.stage, goal)) return { next: "proceed" };
  const { failures, retryInSeconds } = attempt.pull;
  if (step === "Pull" && failures > pullFailures) return { next: "again", waitSeconds: retryInSeconds ?? 0 };
  return undefined;
}

/** A step that waits on its task token. */
export type Waiter = NonNullable<Attempt["execution"]["parked"]>;

/** When a step that begins to wait now must have been heard of again. */
export const dueAfterParking = (step: Step, now: number): number =>
  now + parkSeconds[step] * SECOND + timeouts.betweenStepsMs;

export function parked(job: Job, attempt: Attempt, waiter: Waiter, now: number): Job {
  const dueAt = dueAfterParking(waiter.step, now);
  return withAttempt(job, {
    ...attempt,
    execution: { generation: attempt.execution.generation, dueAt, parked: waiter },
  });
}

/** Notes that the attempt's execution is alive. Steps that follow each other closely cost no write. */
export function stillDriven(job: Job, attempt: Attempt, now: number): Job {
  const dueAt = now + timeouts.betweenStepsMs;
  return dueAt - attempt.execution.dueAt < timeouts.renewalMs ? job : withDueTime(job, attempt, dueAt);
}

export const withDueTime = (job: Job, attempt: Attempt, dueAt: number): Job =>
  withAttempt(job, { ...attempt, execution: { ...attempt.execution, dueAt } });

/** Notes that the execution is alive, and does not wait on this token. The token of any other step stays. */
export function unparked(job: Job, attempt: Attempt, token: string, now: number): Job {
  if (attempt.execution.parked?.token !== token) return stillDriven(job, attempt, now);
  const execution = { generation: attempt.execution.generation, dueAt: now + timeouts.betweenStepsMs };
  return withAttempt(job, { ...attempt, execution });
}

/**
 * Takes the token off the record if its step now has an answer. Should the caller die before it sends the answer,
 * the attempt soon falls overdue and the sweep adopts it. Nothing adopts a closed attempt, so that keeps its token, and
 * the answer is sent again before its room is released.
 */
export function withoutAnsweredToken(job: Job, now: number): Job {
  const attempt = openAttempt(job);
  const waiter = attempt?.execution.parked;
  if (!waiter || !outcomeOf(attempt, waiter.step, waiter.pullFailures)) return job;
  return unparked(job, attempt, waiter.token, now);
}

/** Hands the attempt to an execution of the next generation. */
export function adopted(job: Job, attempt: Attempt, now: number): Job {
  const execution = { generation: attempt.execution.generation + 1, dueAt: now + timeouts.betweenStepsMs };
  return withAttempt(job, { ...attempt, execution });
}

/** The phase that an attempt is in, for a verdict that the host did not give. If it may have started, `run`. */
export function phaseOf({ stage, node }: Attempt) {
  if (hasReached(stage, "created")) return node?.isHeld ? "create" : "run";
  return stage === "pulled" ? "create" : stage === "pulling" ? "pull" : "provision";
}
