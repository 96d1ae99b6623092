// Every change that a pipeline's own record goes through. Its steps release each other, so it has only to count them.
import type { Job, Pipeline } from "../job/job.ts";
import { FOR_DISPATCH, finished } from "../job/lifecycle.ts";
import { verdictOnSteps } from "../verdict/steps.ts";
import { verdictOf } from "../verdict/verdict.ts";

export const withStepsMade = (parent: Pipeline): Pipeline =>
  parent.pipeline.isMade ? parent : { ...parent, pipeline: { ...parent.pipeline, isMade: true } };

/** `seen` are some of its steps, as they now are. The pipeline ends once they are all of them, and all have ended. */
export function withStepsCounted(parent: Pipeline, seen: Job[], now: number): Pipeline {
  if (parent.verdict) return parent;
  const open = new Set(parent.pipeline.open);
  const ended = { ...parent.pipeline.ended };
  for (const { index = -1, verdict } of seen)
    if (verdict && open.delete(index)) ended[verdict.reason] = (ended[verdict.reason] ?? 0) + 1;
  const unfinished = seen.filter(({ index = -1 }) => open.has(index));
  const running = unfinished.flatMap(({ index = -1, state }) => (state === "queued" ? [] : index));
  const counted = { ...parent, pipeline: { ...parent.pipeline, open: [...open], running, ended } };
  if (seen.length === parent.spec.pipeline.jobs.length && seen.every(({ verdict }) => verdict))
    return finished(counted, verdictOnSteps(parent, seen), now);

  const after = { ...counted, ...standingOf(counted, unfinished) };
  return JSON.stringify(after) === JSON.stringify(parent) ? parent : after;
}

/** A pipeline is queued for as long as no step has a host, but not for the moment between one step and the next. */
function standingOf({ pipeline, spec, waiting }: Pipeline, unfinished: Job[]): Pick<Job, "state" | "waiting"> {
  const reasons = unfinished.flatMap((step) => step.waiting ?? []);
  const forHost = reasons.find(({ reason }) => reason !== "dependency" && reason !== "dispatch");
  const hasBegun = pipeline.open.length < spec.pipeline.jobs.length;
  if (pipeline.running.length > 0 || (hasBegun && !forHost)) return { state: "running", waiting: null };
  const isReleased = reasons.some(({ reason }) => reason === "dispatch");
  return { state: "queued", waiting: forHost ?? (isReleased ? FOR_DISPATCH : waiting) };
}

const losses = {
  expired: "Berth tried for a week, and could not create the pipeline's jobs.",
  replaced: "The pipeline's file changed while Berth was creating its jobs.",
};

/** For a pipeline whose steps can no longer be made, because their specs are gone. */
export function withStepsLost(parent: Pipeline, cause: keyof typeof losses, now: number): Pipeline {
  if (parent.verdict || parent.pipeline.isMade) return parent;
  const message = `${losses[cause]} Submit the pipeline again.`;
  const pipeline = { ...parent.pipeline, open: [], ended: { internal_error: parent.spec.pipeline.jobs.length } };
  return finished({ ...parent, pipeline }, verdictOf("internal_error", "schedule", message), now);
}
