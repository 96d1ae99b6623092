// The verdict on a pipeline, from those on its steps.
import { parentIdOf, rootIdOf } from "../array/ids.ts";
import type { Job, Pipeline } from "../job/job.ts";
import { counted, inWords } from "../units.ts";
import { sentences } from "./case.ts";
import { asEvidence, causeOf, earlierCause } from "./cause.ts";
import { type Cause, type Verdict, verdictOf } from "./verdict.ts";

const namesOf = (steps: Job[]) => inWords(steps.map(({ spec }) => spec.name));
const namesThatWere = (steps: Job[]) => `${namesOf(steps)} ${steps.length === 1 ? "was" : "were"}`;

/** `steps` are all of the pipeline's, and each has ended. */
export function verdictOnSteps(pipeline: Pipeline, steps: Job[]): Verdict {
  const endedAs = (reason: string) => steps.filter(({ verdict }) => verdict?.reason === reason);
  const [completed, skipped] = [endedAs("completed"), endedAs("skipped")];
  const unsuccessful = steps.filter((step) => !completed.includes(step) && !skipped.includes(step));
  const evidence = {
    total: steps.length,
    completed: completed.length,
    failed: steps.filter(({ state }) => state === "failed").length,
    stopped: steps.filter(({ state }) => state === "stopped").length,
  };
  const counts = sentences(
    completed.length === steps.length
      ? `${steps.length === 1 ? "The only job" : `All ${counted(steps.length, "job")}`} completed.`
      : `${completed.length} of ${counted(steps.length, "job")} completed.`,
    skipped.length > 0 && `${namesThatWere(skipped)} not needed.`,
  );

  // What the pipeline as a whole waited for has kept every step from running.
  const isFromOutside = ({ verdict }: Job) => rootIdOf(String(verdict?.evidence.jobId ?? pipeline.id)) !== pipeline.id;
  const fromOutside = steps.find(isFromOutside)?.verdict;
  if (fromOutside && completed.length === 0) return fromOutside;
  if (unsuccessful.length === 0) return verdictOf("completed", "run", counts, { evidence });

  const hint = `To run again only the jobs that did not succeed: berth rerun ${pipeline.id} --failed`;
  const failed = unsuccessful.filter(({ state }) => state === "failed");
  const first = (pipeline.stopRequestedAt ? failed : unsuccessful)
    .map(causeOf)
    .reduce<Cause | undefined>(earlierCause, undefined);
  const message = sentences(
    !!pipeline.stopRequestedAt && "Stopped on request.",
    first && describeFailures(pipeline, first, unsuccessful),
    counts,
  );
  if (pipeline.stopRequestedAt || !first) return verdictOf("stopped", "run", message, { hint, evidence });
  return verdictOf("children_failed", "run", message, { hint, evidence: { ...evidence, ...asEvidence(first) } });
}

function describeFailures(pipeline: Pipeline, first: Cause, unsuccessful: Job[]): string {
  const isHeldBack = ({ verdict, progress }: Job) =>
    verdict?.reason === "dependency_failed" || (!!progress && progress.ended.dependency_failed === progress.total);
  const notRun = unsuccessful.filter((step) => isHeldBack(step) && causeOf(step).id === first.id);
  const withOtherCauses = unsuccessful.filter((step) => causeOf(step).id !== first.id);
  const alsoNotRun = withOtherCauses.filter(isHeldBack);
  const endedIn = (state: Job["state"]) => withOtherCauses.filter((step) => step.state === state && !isHeldBack(step));
  const failed = endedIn("failed");
  // The message has already told of the whole pipeline's stop, and of the array in which the trouble began.
  const stopped = pipeline.stopRequestedAt ? [] : endedIn("stopped").filter(({ id }) => id !== parentIdOf(first.id));
  const name = rootIdOf(first.id) === pipeline.id ? first.name.slice(`${pipeline.name}:`.length) : first.name;
  return sentences(
    `${name} ${first.ending}${notRun.length > 0 ? `, so ${namesOf(notRun)} did not run` : ""}.`,
    failed.length > 0 && `${namesOf(failed)} also failed.`,
    stopped.length > 0 && `${namesThatWere(stopped)} stopped.`,
    alsoNotRun.length > 0 && `${namesOf(alsoNotRun)} did not run${notRun.length > 0 ? " either" : ""}.`,
  );
}
