import { recordLimits } from "../limits.ts";
import { counted, withFullStop, withTheRest } from "../units.ts";
import { type Case, sentences } from "./case.ts";
import type { Evidence } from "./evidence.ts";
import type { Verdict } from "./verdict.ts";

/** Outputs that could not be kept whole fail a job that had succeeded. Any other verdict stands, and says so. */
export function withOutputs(verdict: Verdict, { plan, evidence }: Case): Verdict {
  const { outputs, outputsError } = evidence;
  const named = (state: string) => plan.outputs.filter((_, index) => outputs[index]?.state === state);
  const [missing, failed] = [named("missing"), named("failed")];
  const leftOutCounts = outputs.map((output) => (output.state === "kept" && output.leftOut) || 0);
  const incomplete = plan.outputs.filter((_, index) => leftOutCounts[index]);
  const leftOut = describeLeftOut(
    evidence,
    leftOutCounts.reduce((sum, count) => sum + count, 0),
  );
  const message = sentences(
    verdict.message,
    failed.length > 0 && `Berth could not keep ${theOutputs(failed)}: ${withFullStop(outputsError ?? "")}`,
    incomplete.length > 0 && `Berth kept ${theOutputs(incomplete)}, except for ${leftOut}.`,
    missing.length > 0 && `The job did not create ${theOutputs(missing)}.`,
  );
  if (verdict.reason !== "completed" || failed.length + incomplete.length === 0) return { ...verdict, message };
  const lost = [...failed, ...incomplete];
  return {
    ...verdict,
    reason: "outputs_failed",
    phase: "collect",
    message,
    hint: "Fix that, and run the job again. Its log and the rest of its outputs were kept.",
    evidence: {
      ...verdict.evidence,
      outputs: firstFew(lost),
      outputCount: lost.length,
      detail: outputsError ?? leftOut,
    },
  };
}

const firstFew = (paths: string[]) => paths.slice(0, recordLimits.namedOutputs);

function theOutputs(paths: string[]): string {
  const named = firstFew(paths).map((path) => `"${path}"`);
  return `the ${paths.length === 1 ? "output" : "outputs"} ${withTheRest(named, paths.length)}`;
}

function describeLeftOut({ leftOut = [] }: Evidence, count: number): string {
  const examples = leftOut.map(({ path, cause }) => `${path} (${cause})`);
  return `${counted(count, "path")} that it could not read: ${withTheRest(examples, count)}`;
}
