import * as z from "zod";

export const reasons = [
  "completed",
  "exit_nonzero",
  "oom_killed",
  "disk_full",
  "shm_full",
  "image_not_found",
  "image_denied",
  "platform_mismatch",
  "pull_failed",
  "start_failed",
  "outputs_failed",
  "timed_out",
  "stopped",
  "host_lost",
  "spot_interrupted",
  "unschedulable",
  "no_capacity",
  "quota_exceeded",
  "provision_failed",
  "internal_error",
  "children_failed",
  "dependency_failed",
  "skipped",
  "gpu_idle",
] as const;
export type Reason = (typeof reasons)[number];

export const phases = ["schedule", "provision", "pull", "create", "run", "collect"] as const;
export type Phase = (typeof phases)[number];

export const verdict = z.object({
  reason: z.enum(reasons),
  phase: z.enum(phases),
  exitCode: z.number().nullable(),
  message: z.string(),
  hint: z.string().nullable(),
  evidence: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]).optional()),
});
export type Verdict = z.infer<typeof verdict>;

/** Whether the job was killed at its own memory limit. A kill by a host that ran out says nothing about the job's size. */
export const outgrewMemoryLimit = ({ reason, evidence }: Verdict): boolean =>
  reason === "oom_killed" && !evidence.belowLimit;

/** The job with which a failure began. `ending` finishes a sentence about that job, as in "exited with 3". */
export const cause = z.object({
  id: z.string(),
  name: z.string(),
  reason: z.enum(reasons),
  ending: z.string(),
  at: z.string(),
});
export type Cause = z.infer<typeof cause>;

/** Builds a verdict. It has no exit code, hint or evidence unless they are given. */
export function verdictOf(reason: Reason, phase: Phase, message: string, rest: Partial<Verdict> = {}): Verdict {
  return { reason, phase, exitCode: null, message, hint: null, evidence: {}, ...rest };
}
