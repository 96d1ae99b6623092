import type { Plan } from "../protocol/protocol.ts";
import type { JobSpec } from "../spec/job-spec.ts";
import { formatDuration } from "../units.ts";
import type { Evidence } from "./evidence.ts";
import type { StopCause } from "./stop.ts";
import type { Verdict } from "./verdict.ts";

/** All that a verdict is drawn from: what was asked, and what was seen. */
export interface Case {
  plan: Plan;
  policy: Pick<JobSpec, "onOom" | "onDiskFull">;
  evidence: Evidence;
  /** For a rank: it was Berth that stopped it, since another rank had ended. */
  isHalted?: boolean;
  stoppedFor?: StopCause;
}

/** A verdict, less the phase and the exit code, which come straight from the evidence. */
export type Finding = Omit<Verdict, "phase" | "exitCode">;

/** What the evidence suggests about a failure, short of proof. */
export interface Suspicion {
  note: string;
  hint: string | null;
  evidence?: Verdict["evidence"];
}

/** ", 41 s after the start", where both times are known. */
export function sinceStart({ startedAt }: Evidence, at: number | undefined): string {
  return startedAt === undefined || at === undefined ? "" : `, ${formatDuration(at - startedAt)} after the start`;
}

export const sentences = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" ");
