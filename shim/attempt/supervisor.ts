// Sees a command from its start to its end: measures it, holds it to its limits, and stops it when asked.

import { type Clock, settlesWithin } from "../../core/clock.ts";
import { graceMs, type Plan } from "../../core/protocol/protocol.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import type { Interruption } from "../../core/verdict/evidence.ts";
import { refusedMemoryIn } from "../../core/verdict/refused-memory.ts";
import { signsIn } from "../../core/verdict/signs.ts";
import { saysSpaceIsTooLittle } from "../../core/verdict/too-little-space.ts";
import type { HostGpus } from "../host/gpus.ts";
import type { SecretEnv } from "../runtimes/sandbox.ts";
import { type Exit, Faulted, type Observer, type Sandbox } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import type { DiskWitness } from "./disk-witness.ts";
import { noteGoneGpus, sampleGpus } from "./gpu-meter.ts";
import type { Journal } from "./journal.ts";
import { KillWitness } from "./kill-witness.ts";
import type { AttemptLog } from "./log.ts";
import { MaskedLog } from "./masked-log.ts";
import { Meter } from "./meter.ts";

export interface Supervised {
  journal: Journal;
  plan: Plan;
  sandbox: Sandbox;
  log: AttemptLog;
  /** Absent if it was an earlier shim that started the command. */
  secretEnv: SecretEnv | undefined;
  disk: DiskWitness;
  gpus: HostGpus;
  clock: Clock;
  /** Aborts once an interruption is on record. */
  interrupted: AbortSignal;
  /** Aborts when the job is to get no more grace. */
  hurried: AbortSignal;
  interrupt(by: Interruption["by"], force: boolean): Promise<void>;
  isShuttingDown(): Promise<boolean>;
  hostOomKills(): number | undefined;
}

export async function supervise(attempt: Supervised, begin: (observer: Observer) => Promise<Exit>): Promise<void> {
  const { journal, plan, sandbox, log, disk, clock } = attempt;
  const { evidence, masked } = journal.state;
  const maskedLog = masked && new MaskedLog(log, masked, async () => attempt.secretEnv ?? sandbox.variables());
  const kills = new KillWitness(attempt);
  const meter = new Meter(journal, plan, clock, kills);
  const over = new AbortController();
  const duties: Promise<void>[] = [];

  const exit = await new Promise<Exit | undefined>((resolve, reject) => {
    const started = (at: number) => {
      if (journal.state.step !== "running") {
        journal.state.step = "running";
        evidence.startedAt = at;
        journal.note("started", "The command started.", at);
        void journal.publish();
      }
      duties.push(sample(attempt, meter, over.signal).catch(reject), limitDuration(attempt, over.signal).catch(reject));
      limitWrites(attempt, over.signal).catch(reject);
      sampleGpus(attempt, over.signal).catch(reject);
      // This ends by itself only when the job has outlived its kill.
      stopWhenAsked(attempt, over.signal).then(() => resolve(undefined), reject);
    };
    const note = (message: string) => journal.note("note", message);
    const oom: Observer["oom"] = (...report) => kills.hear(...report);
    begin({ started, note, oom, hasSeenKill: () => kills.hasSeenKill, log: maskedLog ?? log }).then(resolve, reject);
  }).finally(() => {
    over.abort();
    return maskedLog?.flush();
  });
  await Promise.all(duties);

  // The engine stamps a start once it has returned, which can be after a quick command has exited.
  evidence.endedAt = Math.max(exit?.at ?? clock.now(), evidence.startedAt ?? 0);
  evidence.exitCode = exit?.exitCode;
  // A job that had ended by itself before the signal keeps its own result.
  if (exit && evidence.interruption && exit.at < evidence.interruption.at) evidence.interruption = undefined;
  const deadline = deadlineOf(attempt);
  if (exit && deadline !== undefined && exit.at > deadline) {
    evidence.interruption ??= { by: "max_duration", at: deadline, forced: false, unconfirmed: false, missed: true };
  }
  if (exit) journal.note("exited", `The command exited with code ${exit.exitCode}.`, evidence.endedAt);
  // A host that shuts down signals every job, and a job that traps the signal can exit with any code.
  if (exit && !evidence.interruption && (await attempt.isShuttingDown())) {
    const detail = `a shutdown stops every job, and the command exited with code ${exit.exitCode}`;
    throw new Faulted({ kind: "lost", cause: "shutdown", detail });
  }
  const failedOnFullDisk = !!evidence.disk.full && exit?.exitCode !== 0;
  if (exit && (plan.diskLimitBytes !== undefined || failedOnFullDisk)) await disk.measureWrites(failedOnFullDisk);
  meter.record(await sandbox.measure(), disk.currentBytes);
  if (exit?.exitCode && !evidence.interruption) await noteGoneGpus(attempt);
  evidence.signs = signsIn(log.lastOutput, { hasGpus: plan.gpus.length > 0 });
  evidence.memory.refused = refusedMemoryIn(log.lastOutput);
  if (saysSpaceIsTooLittle(log.lastOutput)) evidence.disk.isSaidTooSmall = true;
}

async function sample(
  { journal, sandbox, log, disk, clock }: Supervised,
  meter: Meter,
  over: AbortSignal,
): Promise<void> {
  const began = clock.now();
  const { first, most } = timing.usageReportMs;
  for (let reportAt = began + first; !over.aborted; await clock.sleep(timing.sampleMs, over)) {
    meter.record(await sandbox.measure(), disk.currentBytes);
    if (clock.now() < reportAt) continue;
    reportAt = clock.now() + Math.min(clock.now() - began, most);
    // Usage is worth a check of its own only while somebody is watching.
    void journal.publish(false, log.isFollowed ? "progress" : "quiet");
  }
}

/** When the job reaches its max_duration, if it has one. */
function deadlineOf({ journal, plan }: Supervised): number | undefined {
  const { startedAt } = journal.state.evidence;
  if (plan.maxDurationSeconds === undefined || startedAt === undefined) return undefined;
  return startedAt + plan.maxDurationSeconds * SECOND;
}

async function limitDuration(attempt: Supervised, over: AbortSignal): Promise<void> {
  const { clock, interrupt } = attempt;
  const deadline = deadlineOf(attempt);
  if (deadline === undefined) return;
  await clock.sleep(deadline - clock.now(), over);
  if (!over.aborted) await interrupt("max_duration", false);
}

/** Few filesystems can enforce a quota on a container, so the limit is kept by measuring. */
async function limitWrites({ plan, disk, clock, interrupt }: Supervised, over: AbortSignal): Promise<void> {
  const { first, limited, unlimited } = timing.writesMs;
  const limit = plan.diskLimitBytes;
  for (let pause = first; ; ) {
    await clock.sleep(pause, over);
    if (over.aborted) return;
    const began = clock.now();
    const writes = await disk.measureWrites(false);
    if (writes && limit !== undefined && writes.bytes > limit && !over.aborted) return interrupt("disk_limit", true);
    pause = Math.max(limit === undefined ? unlimited : limited, 10 * (clock.now() - began));
  }
}

async function stopWhenAsked(attempt: Supervised, over: AbortSignal): Promise<void> {
  const { journal, plan, sandbox, clock, interrupted, hurried } = attempt;
  await clock.sleep(Number.POSITIVE_INFINITY, AbortSignal.any([over, interrupted]));
  const { interruption } = journal.state.evidence;
  if (over.aborted || !interruption) return;
  // An engine that ignores a signal must not hold up the next step.
  const send = (kind: "stop" | "kill") => settlesWithin(clock, SECOND, sandbox.signal(kind));

  const grace = graceMs(plan, interruption.by);
  if (!hurried.aborted) {
    await send("stop");
    await clock.sleep(interruption.at + grace - clock.now(), AbortSignal.any([over, hurried]));
  }
  if (over.aborted) return;
  interruption.forced = true;
  journal.note(
    "killed",
    hurried.aborted ? "Berth killed the job." : `Berth killed the job ${formatDuration(grace)} after the stop signal.`,
  );
  await journal.publish();
  await send("kill");
  await clock.sleep(timing.confirmKillMs, over);
  interruption.unconfirmed = !over.aborted;
}
