import type { Verdict } from "../verdict.ts";
import { type Case, sentences } from "./case.ts";

/** Outputs that could not be kept fail a job that had succeeded. Any other verdict stands, and says so. */
export function withOutputs(verdict: Verdict, { plan, evidence: { outputs, outputsError } }: Case): Verdict {
  const named = (state: string) => plan.outputs.filter((_, index) => outputs[index]?.state === state);
  const [missing, failed] = [named("missing"), named("failed")];
  const message = sentences(
    verdict.message,
    failed.length > 0 && `Berth could not keep ${failed.join(", ")}: ${outputsError?.replace(/\.?$/, ".")}`,
    missing.length > 0 && `Of its outputs, it left no ${missing.join(" and no ")}.`,
  );
  if (verdict.reason !== "completed" || failed.length === 0) return { ...verdict, message };
  return {
    ...verdict,
    reason: "outputs_failed",
    phase: "collect",
    message,
    hint: "Mend that, and run it again. Its other outputs and its log were kept.",
    evidence: { ...verdict.evidence, outputs: failed, detail: outputsError },
  };
}
