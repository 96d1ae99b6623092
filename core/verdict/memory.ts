import { SIGKILL_EXIT } from "../command/signals.ts";
import { counted, formatSize, sizeLiteral } from "../units.ts";
import { type Case, type Finding, type Suspicion, sentences, sinceStart } from "./case.ts";
import { type Evidence, oomSources, reportedKills } from "./evidence.ts";
import { refusalSuspicion } from "./refused-memory.ts";

/** Usage is counted in pages and per-CPU batches, so a peak at the limit can read a little under it. */
export const nearLimit = (peakBytes: number | undefined, limitBytes: number): boolean =>
  peakBytes !== undefined && peakBytes >= limitBytes * 0.95;

/**
 * When a cgroup above the jobs runs out of memory on cgroup v1, the engine reports that for every container under it, and not
 * only for the victim. Such a report therefore counts as a kill only if the kernel's count or the exit code bears it out.
 */
export function oomKills(evidence: Evidence): number {
  const { memory, exitCode, interruption } = evidence;
  const diedOfKill = exitCode === SIGKILL_EXIT && !interruption?.forced;
  return memory.isBelowLimit && !memory.kills.cgroup && !diedOfKill ? 0 : reportedKills(evidence);
}

export function outOfMemory({ plan, policy, evidence }: Case): Finding | undefined {
  const kills = oomKills(evidence);
  const forgiven = policy.onOom === "ignore" && (evidence.exitCode !== SIGKILL_EXIT || evidence.interruption);
  if (kills === 0 || forgiven) return undefined;

  const { peakBytes, firstKillAt, isBelowLimit } = evidence.memory;
  const sources = oomSources.filter((source) => evidence.memory.kills[source]);
  const killer = sources.includes("watchdog") ? "Berth's watchdog" : "The kernel";
  const victims = kills === 1 ? "a process" : counted(kills, "process", "processes");
  const when = sinceStart(evidence, firstKillAt);
  const limit = formatSize(plan.memoryBytes);
  return {
    reason: "oom_killed",
    message: sentences(
      isBelowLimit
        ? `The host ran out of memory, and the kernel killed ${victims} of this job${when}. The job's own ${limit} limit was not the cause.`
        : `${killer} killed ${victims} at the job's ${limit} memory limit${when}.`,
      peakBytes !== undefined && `Its peak was ${formatSize(peakBytes)}.`,
      evidence.interruption?.by === "max_duration" && "The job then kept running until its max_duration.",
      !evidence.interruption &&
        (evidence.exitCode ?? SIGKILL_EXIT) !== SIGKILL_EXIT &&
        `The job kept running, and exited with code ${evidence.exitCode}.`,
    ),
    hint: isBelowLimit ? FREE_THE_HOST : moreMemory({ plan, policy, evidence }),
    evidence: {
      limitBytes: plan.memoryBytes,
      peakBytes,
      oomKills: kills,
      source: sources[0],
      sources,
      ...(isBelowLimit && { belowLimit: true }),
    },
  };
}

const FREE_THE_HOST =
  "Look on the host for other programs that use its memory, or for a limit on a cgroup above the job's. Then run the job again.";

function moreMemory({ plan, policy }: Case): string {
  const times = (factor: number) => sizeLiteral(plan.memoryBytes * factor);
  if (typeof policy.onOom === "object") return `Raise on_oom.max, to ${times(4)} for example.`;
  return `Raise resources.memory to ${times(2)} or more, or set on_oom: { grow: 2, max: ${times(8)} }.`;
}

/** Mentions kills for memory in a verdict that has another reason. */
export function killsInPassing({ plan, evidence }: Case): string | undefined {
  const kills = oomKills(evidence);
  const victims = counted(kills, "process was", "processes were");
  if (evidence.memory.isBelowLimit) {
    const outcome =
      kills > 0 ? `${victims} killed` : "Berth could not confirm that any of the job's processes was killed";
    return `While the job ran, its host ran out of memory, and ${outcome}.`;
  }
  if (kills === 0) return undefined;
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
  const peak = peakBytes !== undefined && `Its peak was ${formatSize(peakBytes)} of ${limit}.`;
  // A bound comes from a cgroup that would also have counted any kill in this job.
  if (peakBoundBytes === undefined && hostKills) {
    const suspected = "Memory is suspected, since the kernel killed something on this host at that moment.";
    // A job that was far below its own limit can still be the victim of a host that has run out.
    return { note: sentences(unproven, suspected, peak), hint: peak ? FREE_THE_HOST : hint };
  }
  return { note: sentences(unproven, peak), hint: null };
}
