// The one place where evidence becomes a verdict. docs/verdicts.md gives these rules in prose.

import { graceMs } from "../protocol/protocol.ts";
import { formatDuration, SECOND } from "../units.ts";
import { type Case, type Finding, type Suspicion, sentences, sinceStart } from "./case.ts";
import { diskSuspicion, filledDisk, fullDiskInPassing, overDiskLimit } from "./disk.ts";
import { type Interruption, oomKills } from "./evidence.ts";
import { AVOID_SPOT, faulted, losses, withoutEngine, withoutPython } from "./faults.ts";
import { gpuSuspicion, isGpuSuspectedFirst, leftGpuIdle } from "./gpu.ts";
import { killsInPassing, memorySuspicion, outOfMemory } from "./memory.ts";
import { withOutputs } from "./outputs.ts";
import { filledShm } from "./shm.ts";
import { whyStopped } from "./stop.ts";
import { spaceSuspicion } from "./too-little-space.ts";
import type { Verdict } from "./verdict.ts";

export function judge(facts: Case): Verdict {
  const { reason, message, hint, evidence } = find(facts);
  const { phase, exitCode = null } = facts.evidence;
  return withOutputs({ reason, phase, exitCode, message, hint, evidence }, facts);
}

function find(facts: Case): Finding {
  const { fault, interruption, exitCode } = facts.evidence;
  // Under mpirun a rank's own command outlives the kill of its worker, so it is rank 0 that ends first.
  const ranOut = interruption?.by === "user" && facts.isHalted && (outOfMemory(facts) ?? filledDisk(facts));
  if (ranOut) return ranOut;
  if (interruption?.by === "user") return stopped(facts, interruption);
  // A limit that is too small even for the runtime's own start shows as a refusal.
  if (fault) return (fault.kind === "refused" && outOfMemory(facts)) || faulted(facts, fault);
  if (interruption?.by === "spot" && !outOfMemory(facts)) return reclaimed(facts, interruption);
  const overLimit = outOfMemory(facts) ?? overDiskLimit(facts);
  if (overLimit) return overLimit;
  if (interruption?.by === "gpu_idle") return filledDisk(facts) ?? leftGpuIdle(facts, howItEnded(facts, interruption));
  if (interruption) return filledDisk(facts) ?? timedOut(facts, interruption);
  if (exitCode === 0) return exited(facts);
  return filledShm(facts) ?? filledDisk(facts) ?? withoutPython(facts) ?? withoutEngine(facts) ?? exited(facts);
}

function exited(facts: Case): Finding {
  const { exitCode, startedAt = 0, endedAt = 0 } = facts.evidence;
  const ranMs = endedAt - startedAt;
  const suspicion = exitCode === 0 ? undefined : firstSuspicion(facts);
  return {
    reason: exitCode === 0 ? "completed" : "exit_nonzero",
    message: sentences(
      `The job exited with code ${exitCode} ${ranMs < SECOND ? "within a second" : `after ${formatDuration(ranMs)}`}.`,
      suspicion?.note,
      ...inPassing(facts),
    ),
    hint: exitCode === 0 ? null : (suspicion?.hint ?? exitHints[exitCode ?? 0] ?? "The job's log should say why."),
    evidence: { ...memoryFacts(facts), ...suspicion?.evidence },
  };
}

function firstSuspicion(facts: Case): Suspicion | undefined {
  if (isGpuSuspectedFirst(facts)) return gpuSuspicion(facts);
  return memorySuspicion(facts) ?? spaceSuspicion(facts) ?? diskSuspicion(facts) ?? gpuSuspicion(facts);
}

const exitHints: Record<number, string> = {
  126: "Shells use 126 for a file that cannot be executed. The job's log should name it.",
  127: "Shells use 127 for a command that was not found. The job's log should name it.",
  132: "That code usually means SIGILL: a program built for a newer CPU than the host's.",
  134: "That code usually means SIGABRT: a program aborted itself. The job's log should say why.",
  139: "That code usually means SIGSEGV: a program crashed.",
  143: "That code usually means SIGTERM, but Berth did not send that signal.",
};

function stopped(facts: Case, interruption: Interruption): Finding {
  const { evidence, stoppedFor } = facts;
  const { fault, startedAt } = evidence;
  // The stop outranks the loss of the host, but the user must still learn that the log may be cut short.
  const cause = startedAt !== undefined && fault?.kind === "lost" ? fault.cause : undefined;
  const message =
    startedAt === undefined
      ? `${whyStopped(stoppedFor)}, before its command started.`
      : sentences(
          `${whyStopped(stoppedFor)}${sinceStart(evidence, interruption.at)}.`,
          howItEnded(facts, interruption),
          cause && `${losses[cause]}, so the end of the log may be missing.`,
        );
  return {
    reason: "stopped",
    message: sentences(message, ...inPassing(facts)),
    hint: interruption.forced
      ? "Make the job exit when it gets the stop signal, or give it more time with stop_duration."
      : null,
    evidence: {
      ...memoryFacts(facts),
      forced: interruption.forced,
      confirmed: !interruption.unconfirmed,
      ...(cause && { cause }),
      ...(stoppedFor && { stoppedFor }),
    },
  };
}

function reclaimed(facts: Case, interruption: Interruption): Finding {
  return {
    reason: "spot_interrupted",
    message: sentences(
      `EC2 gave notice that it would take the spot instance back${sinceStart(facts.evidence, interruption.at)}.`,
      howItEnded(facts, interruption),
      ...inPassing(facts),
    ),
    hint: AVOID_SPOT,
    evidence: { cause: "notice", forced: interruption.forced },
  };
}

function timedOut(facts: Case, interruption: Interruption): Finding {
  const seconds = facts.plan.maxDurationSeconds ?? 0;
  return {
    reason: "timed_out",
    message: sentences(
      `The job reached its max_duration of ${formatDuration(seconds * SECOND)}.`,
      howItEnded(facts, interruption),
      ...inPassing(facts),
    ),
    hint: `Raise max_duration, to ${seconds < 1800 ? `${seconds * 2}s` : `${Math.ceil(seconds / 1800)}h`} for example.`,
    evidence: { maxDurationSeconds: seconds, forced: interruption.forced, confirmed: !interruption.unconfirmed },
  };
}

function howItEnded({ plan, evidence }: Case, { by, forced, unconfirmed, missed }: Interruption): string | undefined {
  if (missed) {
    const exited = `exited with code ${evidence.exitCode}${sinceStart(evidence, evidence.endedAt)}`;
    return `The host's shim was not running then, so the job kept running, and ${exited}.`;
  }
  if (unconfirmed)
    return "Berth could not confirm that the job has ended, so its host takes no new jobs until that is confirmed.";
  if (forced)
    return `It did not exit within ${formatDuration(graceMs(plan, by))} of the stop signal, so Berth killed it.`;
  return evidence.exitCode === undefined
    ? undefined
    : `The job got the stop signal and exited with code ${evidence.exitCode}.`;
}

const inPassing = (facts: Case) => [killsInPassing(facts), fullDiskInPassing(facts)];

function memoryFacts({ plan, evidence }: Case): Finding["evidence"] {
  return { limitBytes: plan.memoryBytes, peakBytes: evidence.memory.peakBytes, oomKills: oomKills(evidence) };
}
