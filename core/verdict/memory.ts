import { SIGKILL_EXIT } from "../command/signals.ts";
import { counted, formatSize, sizeLiteral } from "../units.ts";
import { type Case, type Finding, type Suspicion, sentences, sinceStart } from "./case.ts";
import { oomKills, oomSources } from "./evidence.ts";
import { refusalSuspicion } from "./refused-memory.ts";

/** Usage is counted in pages and per-CPU batches, so a peak at the limit can read a little under it. */
export const nearLimit = (peakBytes: number | undefined, limitBytes: number): boolean =>
  peakBytes !== undefined && peakBytes >= limitBytes * 0.95;

export function outOfMemory({ plan, policy, evidence }: Case): Finding | undefined {
  const kills = oomKills(evidence);
  const forgiven = policy.onOom === "ignore" && (evidence.exitCode !== SIGKILL_EXIT || evidence.interruption);
  if (kills === 0 || forgiven) return undefined;

  const { peakBytes, firstKillAt } = evidence.memory;
  const sources = oomSources.filter((source) => evidence.memory.kills[source]);
  const killer = sources.includes("watchdog") ? "Berth's watchdog" : "The kernel";
  const victims = kills === 1 ? "a process" : counted(kills, "process", "processes");
  const when = sinceStart(evidence, firstKillAt);
  return {
    reason: "oom_killed",
    message: sentences(
      `${killer} killed ${victims} at the job's ${formatSize(plan.memoryBytes)} memory limit${when}.`,
      peakBytes !== undefined && `Its peak was ${formatSize(peakBytes)}.`,
      evidence.interruption?.by === "max_duration" && "The job then kept running until its max_duration.",
      !evidence.interruption &&
        (evidence.exitCode ?? SIGKILL_EXIT) !== SIGKILL_EXIT &&
        `The job kept running, and exited with code ${evidence.exitCode}.`,
    ),
    hint: moreMemory({ plan, policy, evidence }),
    evidence: { limitBytes: plan.memoryBytes, peakBytes, oomKills: kills, source: sources[0], sources },
  };
}

function moreMemory({ plan, policy }: Case): string {
  const times = (factor: number) => sizeLiteral(plan.memoryBytes * factor);
  if (typeof policy.onOom === "object") return `Raise on_oom.max, to ${times(4)} for example.`;
  return `Raise resources.memory to ${times(2)} or more, or set on_oom: { grow: 2, max: ${times(8)} }.`;
}

/** Mentions kills for memory in a verdict that has another reason. */
export function killsInPassing({ plan, evidence }: Case): string | undefined {
  const kills = oomKills(evidence);
  if (kills === 0) return undefined;
  const victims = counted(kills, "process was", "processes were");
  return `While the job ran, ${victims} killed at the ${formatSize(plan.memoryBytes)} memory limit.`;
}

export function memorySuspicion(facts: Case): Suspicion | undefined {
  const { plan, evidence } = facts;
  const limit = formatSize(plan.memoryBytes);
  if (evidence.signs.includes("heap_memory")) {
    return {
      note: `Its output says that its runtime ran out of heap. Nothing was killed at the ${limit} memory limit.`,
      hint: "Raise the runtime's own limit (Java's -Xmx, Node's --max-old-space-size or R's R_MAX_VSIZE), and resources.memory along with it.",
    };
  }
  if (evidence.exitCode !== SIGKILL_EXIT) return refusalSuspicion(facts);

  const { peakBytes, peakBoundBytes, hostKills } = evidence.memory;
  const hint = `Try resources.memory: ${sizeLiteral(plan.memoryBytes * 2)}. on_oom raises the limit only when Berth has recorded an out-of-memory kill.`;
  const unproven = "That code means SIGKILL, but Berth recorded no out-of-memory kill for this job.";
  if (nearLimit(peakBytes, plan.memoryBytes)) {
    const note = `${unproven} Memory is suspected, since the job's memory use reached the ${limit} limit, though cached files can also cause that.`;
    return { note, hint };
  }
  // A bound comes from a cgroup that would also have counted any kill in this job.
  if (peakBytes === undefined && peakBoundBytes === undefined && hostKills) {
    const note = `${unproven} Memory is suspected, since the kernel killed something on this host at that moment.`;
    return { note, hint };
  }
  const peak = peakBytes !== undefined && `Its peak was ${formatSize(peakBytes)} of ${limit}.`;
  return { note: sentences(unproven, peak), hint: null };
}
