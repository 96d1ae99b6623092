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
      describePeak({ plan, policy, evidence }),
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

/** A job can grow to its limit, die and lose its cgroup between two samples. The highest sample is then not its peak. */
function describePeak({ plan, evidence }: Case): string | undefined {
  const { peakBytes, isBelowLimit } = evidence.memory;
  if (peakBytes === undefined) return undefined;
  // In a job with an engine of its own, the kill may have been at the limit of one of that engine's containers.
  const fitsTheKill = nearLimit(peakBytes, plan.memoryBytes) || isBelowLimit || plan.docker;
  return fitsTheKill
    ? `Its peak was ${formatSize(peakBytes)}.`
    : `The peak came between two of Berth's samples, the highest of which was ${formatSize(peakBytes)}.`;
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
  if (kills === 0) return undefined;
  const victims = counted(kills, "process was", "processes were");
  const cause = evidence.memory.isBelowLimit
    ? "because the host ran out of memory"
    : `at the ${formatSize(plan.memoryBytes)} memory limit`;
  return `While the job ran, ${victims} killed ${cause}.`;
}

export function memorySuspicion(facts: Case): Suspicion | undefined {
  const { plan, evidence } = facts;
  const limit = formatSize(plan.memoryBytes);
  // Under `on_oom: ignore` there may have been kills as well.
  const noKill = oomKills(evidence) === 0 && `Nothing was killed at the ${limit} memory limit.`;
  if (evidence.signs.includes("heap_memory")) {
    return {
      note: sentences("Its output says that its runtime ran out of heap.", noKill),
      hint: "Raise the runtime's own limit (Java's -Xmx, Node's --max-old-space-size or R's R_MAX_VSIZE), and resources.memory along with it.",
    };
  }
  if (evidence.exitCode !== SIGKILL_EXIT) {
    const refusal = refusalSuspicion(facts);
    return refusal && { ...refusal, note: sentences(refusal.note, noKill) };
  }

  const { peakBytes, peakBoundBytes, hostKills } = evidence.memory;
  const hint = `Try resources.memory: ${sizeLiteral(plan.memoryBytes * 2)}. on_oom raises the limit only when Berth has recorded an out-of-memory kill.`;
  const unproven = "That code means SIGKILL, but Berth recorded no out-of-memory kill for this job.";
  if (nearLimit(peakBytes, plan.memoryBytes)) {
    const note = `${unproven} Memory is suspected, since the job's memory use reached the ${limit} limit, though cached files can also cause that.`;
    return { note, hint };
  }
  // A bound comes from a cgroup that would also have counted any kill in this job.
  if (hostKills && peakBoundBytes === undefined) {
    if (peakBytes === undefined) {
      const note = `${unproven} Memory is suspected, since the kernel killed something on this host at that moment.`;
      return { note, hint };
    }
    const note = sentences(
      unproven,
      "The kernel did kill something on this host for memory at that moment, and Berth cannot tell whether that was in this job.",
      `Berth saw the job use at most ${formatSize(peakBytes)} of ${limit}.`,
    );
    return { note, hint: "On the host, dmesg shows what the kernel killed, and why." };
  }
  const peak = peakBytes !== undefined && `Its peak was ${formatSize(peakBytes)} of ${limit}.`;
  return { note: sentences(unproven, peak), hint: null };
}
