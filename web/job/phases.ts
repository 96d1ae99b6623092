import type { AttemptView, JobView } from "../../core/job/job.ts";
import type { Phase } from "../../core/verdict/verdict.ts";

export interface Span {
  phase: Phase;
  ms: number;
}

/** How long the attempt spent in each phase that it reached. The last is where it is, or where it ended. */
export function spansOf(job: JobView, attempt: AttemptView, now: number): Span[] {
  const { number, runtime, placedAt, startedAt, finishedAt, closedAt, timeline, outputs, transfer } = attempt;
  const pulledAt = runtime === "docker" ? timeline.find(({ kind }) => kind === "pulled")?.at : placedAt;
  const beginnings: [Phase, string | null | undefined][] = [
    ["schedule", job.attempts[number - 2]?.closedAt ?? job.submittedAt],
    ["pull", runtime === "docker" ? placedAt : null],
    ["create", pulledAt],
    ["run", startedAt],
    ["collect", outputs.length > 0 || transfer ? finishedAt : null],
  ];
  const reached = beginnings.flatMap(([phase, at]) => (at ? { phase, at: Date.parse(at) } : []));
  return reached.map(({ phase, at }, index) => {
    const endedAt = (phase === "run" && finishedAt) || closedAt;
    // A host's clock can differ from the control plane's.
    return { phase, ms: Math.max(0, (reached[index + 1]?.at ?? (endedAt ? Date.parse(endedAt) : now)) - at) };
  });
}
