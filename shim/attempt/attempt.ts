// One attempt on its host:
//
//   pulling ► pulled ► creating ► created ► starting ► running ► collecting ► ended
//
// An order is written down before it is acknowledged, and moves the attempt only from the step just before it. So
// orders can repeat, and a new shim can carry on from the file. Any step can go straight to `ended`.

import { join } from "node:path";
import { settlesWithin, throttled } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import { recordLimits } from "../../core/limits.ts";
import type { Plan, PullAuth, Report, SecretPlace } from "../../core/protocol/protocol.ts";
import { hiding } from "../../core/spec/secrets.ts";
import { withFullStop } from "../../core/units.ts";
import type { Evidence, Fault, Interruption } from "../../core/verdict/evidence.ts";
import type { StoreClient } from "../../transfer/http.ts";
import { collectOutputs, type FileContext, placeInputs } from "../files/files.ts";
import type { SharedInputs } from "../files/shared-inputs.ts";
import type { TransferRequests } from "../files/transfer-requests.ts";
import type { DiskWatch } from "../host/disk-watch.ts";
import type { HostGpus } from "../host/gpus.ts";
import type { Remains } from "../host/remains.ts";
import { isNoSpace } from "../host/state-folder.ts";
import { Faulted, NeverStarted, NotRemoved, type Runtime, type Sandbox, type SecretEnv } from "../runtimes/sandbox.ts";
import { timing } from "../timing.ts";
import { DiskWitness } from "./disk-witness.ts";
import { type AttemptState, Journal, type JournalContext } from "./journal.ts";
import { AttemptLog } from "./log.ts";
import { tryPull } from "./pull-step.ts";
import { supervise } from "./supervisor.ts";

export interface AttemptContext extends JournalContext {
  bootId: string;
  transfers: TransferRequests;
  store: StoreClient;
  sharedInputs: SharedInputs;
  runtimes: Record<Plan["runtime"], Runtime>;
  remains: Remains;
  gpus: HostGpus;
  diskWatch(path: string): DiskWatch;
  isShuttingDown(): Promise<boolean>;
  hostOomKills(): number | undefined;
}

interface Workload {
  plan: Plan;
  sandbox: Sandbox;
  disk: DiskWitness;
}

/** What a step changes once it is over. */
type Advance = Partial<Pick<AttemptState, "step" | "pull">>;

const interruptionNotes = {
  user: "A stop was requested.",
  max_duration: "The job reached its max_duration.",
  spot: "EC2 is taking the spot instance back.",
  disk_limit: "The job went over its disk limit.",
  gpu_idle: "A GPU was idle for the whole window of the job's utilization_policy.",
};

export class Attempt {
  readonly log: AttemptLog;
  readonly #id: string;
  readonly #context: AttemptContext;
  readonly #journal: Journal;
  readonly #state: AttemptState;
  readonly #workload: Workload | undefined;
  readonly #interrupted = new AbortController();
  readonly #hurried = new AbortController();
  /** The control plane has closed it, and would take no outputs. */
  readonly #abandoned = new AbortController();
  #secretEnv: SecretEnv | undefined;
  #working = false;
  #logSeq = 0;

  constructor(id: string, state: AttemptState, context: AttemptContext) {
    const folder = context.folder.attemptFolder(id);
    this.#id = id;
    this.#context = context;
    this.#state = state;
    this.#journal = new Journal(id, state, context);
    const announceLog = throttled(context.clock, timing.logFlushMs, () => {
      this.#logSeq = context.announce(this.log.isDue ? "state" : "quiet");
    });
    const { plan } = state;
    this.log = new AttemptLog(join(folder, "log"), context.folder, context.clock, announceLog, plan?.timesLog);
    const sandbox = plan && context.runtimes[plan.runtime].sandbox(id, plan, folder);
    this.#workload = plan && sandbox && { plan, sandbox, disk: new DiskWitness(this.#journal, sandbox, context.clock) };
  }

  get image(): string | undefined {
    return this.#state.dead ? undefined : this.#state.plan?.image;
  }

  hasInput(sha256: string): boolean {
    return !!this.#state.plan?.inputs.some((input) => input.sha256 === sha256);
  }

  get reservedBytesWritten(): number {
    const workload = this.#state.dead ? undefined : this.#workload;
    return workload ? Math.min(workload.disk.currentBytes, workload.plan.diskBytes) : 0;
  }

  /** The control plane has let go of it, or is about to, and it may still be running. */
  get isLeftover(): boolean {
    const { dead, stage, evidence } = this.#journal.published;
    return !dead && (stage === "ended" || (this.#hurried.signal.aborted && evidence.interruption?.by !== "disk_limit"));
  }

  changedSince(cursor: number): boolean {
    return Math.max(this.#journal.published.seq, this.#logSeq) > cursor;
  }

  report(): Report {
    return { ...this.#journal.published, log: this.log.range };
  }

  async pull(pullTry: number, auth: PullAuth | undefined): Promise<void> {
    const { step, pull } = this.#state;
    if (step !== "pulling" || this.#working || pullTry !== pull.failures + 1) return;
    pull.retryInSeconds = undefined;
    await this.#begin("pull", (workload) => this.#pull(workload, auth));
  }

  async create(secretEnv: SecretEnv | undefined, masked: SecretPlace[] | undefined): Promise<void> {
    if (this.#state.step !== "pulled" || this.#working) return;
    this.#secretEnv = secretEnv;
    this.#state.masked = masked;
    this.#state.step = "creating";
    await this.#begin("create", (workload) => this.#create(workload));
  }

  async start(): Promise<void> {
    if (this.#state.step !== "created" || this.#working) return;
    this.#state.step = "starting";
    await this.#begin("run", (workload) => this.#run(workload, "run"));
  }

  async interrupt(by: Interruption["by"], force: boolean): Promise<void> {
    const { evidence, step } = this.#state;
    if (step === "ended") return;
    if (force) this.#hurried.abort();
    if (force && by === "user") this.#abandoned.abort();
    if (evidence.interruption || evidence.endedAt !== undefined) return;
    evidence.interruption = { by, at: this.#context.clock.now(), forced: false, unconfirmed: false };
    this.#journal.note("stopping", interruptionNotes[by]);
    // On record before any signal, so that Berth's own kill is never taken for something else.
    await this.#journal.publish(true);
    this.#interrupted.abort();
    if (!this.#working) this.#work(async () => ({}));
  }

  /** Ends an attempt that cannot go on. */
  fail(fault: Fault): void {
    this.#journal.reveal();
    this.#work(() => Promise.reject(new Faulted(fault)));
  }

  /** Carries on from what an earlier shim wrote down. */
  recover(): void {
    const { step, bootId, evidence, pull } = this.#state;
    const workload = this.#workload;
    this.#journal.reveal();
    if (evidence.interruption) this.#interrupted.abort();
    if (step === "ended") void this.#removeUntilDead();
    else if (step === "collecting") this.#work(async () => ({}));
    else if (bootId !== this.#context.bootId)
      this.fail({ kind: "lost", cause: "reboot", detail: "its boot id changed" });
    else if (workload && (step === "starting" || step === "running")) {
      this.#work(() => this.#watched(workload, () => this.#run(workload, "resume")));
    } else if (evidence.interruption || !workload) this.#work(async () => ({}));
    else if (step === "creating") this.#work(() => this.#watched(workload, () => this.#create(workload)));
    else if (step === "pulling" && pull.retryInSeconds === undefined) {
      // The registry's credentials went with the last shim, so the control plane has to ask again.
      this.#state.pull = { failures: pull.failures + 1, retryInSeconds: 0 };
      this.#state.pullRestarts++;
      this.#journal.note("pull_retry", "The shim was restarted in the middle of the pull.");
      void this.#journal.publish();
    }
  }

  suspend(): void {
    this.#workload?.sandbox.suspend?.();
  }

  bury(): Promise<void> {
    return this.#journal.bury();
  }

  /** Writes the order down, and then carries it out in the background. */
  async #begin(phase: Evidence["phase"], task: (workload: Workload) => Promise<Advance>): Promise<void> {
    const workload = this.#workload;
    if (!workload) return;
    const saved = this.#journal.save(phase === "run");
    this.#work(async () => {
      await saved;
      if (this.#state.evidence.interruption) return {};
      Object.assign(this.#state.evidence, { phase, disk: {} });
      return this.#watched(workload, () => task(workload));
    });
    await saved.catch(() => {});
  }

  #watched({ sandbox, disk }: Workload, task: () => Promise<Advance>): Promise<Advance> {
    const path = sandbox.diskPath();
    return disk.during(path === undefined ? undefined : this.#context.diskWatch(path), task);
  }

  /** Runs one step. Afterwards the attempt either waits for its next order, or ends. */
  #work(task: () => Promise<Advance>): void {
    this.#working = true;
    const { evidence } = this.#state;
    void task()
      .catch((error) => this.#blame(error))
      .then((advance) => {
        if (evidence.fault || evidence.interruption || evidence.phase === "run" || !this.#workload) return this.#end();
        // In one tick, so that no report invites an order which the attempt is still too busy to take.
        Object.assign(this.#state, advance);
        this.#working = false;
        return this.#journal.publish();
      });
  }

  async #pull(workload: Workload, auth: PullAuth | undefined): Promise<Advance> {
    const { signal } = this.#interrupted;
    const pull = await tryPull({ ...this.#context, ...workload, journal: this.#journal, auth, signal });
    return pull ? { pull } : { step: "pulled" };
  }

  async #create(workload: Workload): Promise<Advance> {
    const { plan, sandbox } = workload;
    // Secrets are kept only in memory, so a shim that has restarted does not have them. The job gets a new attempt.
    if (plan.hasSecrets && !this.#secretEnv) throw new NeverStarted();
    await sandbox.create(this.#secretEnv);
    if (plan.runtime === "docker") this.#journal.note("created", "The job's container was created.");
    if (plan.inputs.length > 0 || plan.hasItems || plan.hostfile || plan.jobOutputs?.length)
      await placeInputs(this.#fileContext(workload, this.#interrupted.signal));
    return { step: "created" };
  }

  #fileContext({ plan, sandbox: { workspace } }: Workload, signal: AbortSignal): FileContext {
    const { transfers, store, sharedInputs, clock } = this.#context;
    const onProgress = throttled(clock, timing.transferProgressMs, () => void this.#journal.publish(false, "progress"));
    return {
      attemptId: this.#id,
      plan,
      workspace,
      journal: this.#journal,
      transfers,
      store,
      sharedInputs,
      clock,
      signal,
      onProgress,
    };
  }

  async #run(workload: Workload, how: "run" | "resume"): Promise<Advance> {
    this.#state.evidence.phase = "run";
    const { clock, gpus, isShuttingDown, hostOomKills } = this.#context;
    const parts = {
      ...workload,
      journal: this.#journal,
      log: this.log,
      secretEnv: this.#secretEnv,
      clock,
      gpus,
      isShuttingDown,
      hostOomKills,
    };
    const signals = { interrupted: this.#interrupted.signal, hurried: this.#hurried.signal };
    await supervise({ ...parts, ...signals, interrupt: this.interrupt.bind(this) }, (observer) =>
      workload.sandbox[how](observer),
    );
    return {};
  }

  #blame(error: unknown): void {
    const { evidence, step } = this.#state;
    if (evidence.interruption && evidence.phase !== "run") return;
    const kind = isNoSpace(error) ? "no_space" : "internal";
    const fault: Fault = error instanceof Faulted ? error.fault : { kind, detail: messageOf(error) };
    const detail = hiding(fault.detail, Object.values(this.#secretEnv ?? {}));
    if (fault.kind === "internal") console.error("An attempt failed:", detail === fault.detail ? error : detail);
    if (fault.kind === "no_space" || (fault.kind === "pull" && fault.cause === "no_space"))
      this.#workload?.disk.heardNoSpace();
    evidence.fault = { ...fault, detail: detail.slice(0, recordLimits.detailLength) };

    // Past the marker, the command counts as started unless it is known not to have: only then may it run again.
    if (step !== "starting" && step !== "running") return;
    const mayHaveRun = !(error instanceof NeverStarted) && (fault.kind === "lost" || fault.kind === "internal");
    evidence.phase = mayHaveRun ? "run" : "create";
  }

  async #end(): Promise<void> {
    const { evidence } = this.#state;
    evidence.endedAt ??= this.#context.clock.now();
    this.log.flush(true);
    if (this.#workload?.plan.outputs.length && evidence.phase === "run" && !this.#abandoned.signal.aborted) {
      this.#state.step = "collecting";
      await this.#journal.publish(true);
      await collectOutputs(this.#fileContext(this.#workload, this.#abandoned.signal));
    }
    // The evidence is stored before the container that it came from is removed, and is reported after: a job that
    // is final has left nothing behind.
    this.#state.step = "ended";
    await this.#journal.save(true).catch(() => {});
    await this.#removeUntilDead();
  }

  /** Resolves once the command is certainly dead. */
  async #remove(): Promise<void> {
    const remove = async () => this.#workload?.sandbox.remove();
    await remove().catch((error) => {
      if (!(error instanceof NotRemoved)) throw error;
      this.#journal.note(
        "note",
        `Berth could not remove everything that the job left behind: ${withFullStop(error.message)}`,
      );
      this.#context.remains.add(this.#id, error, remove);
    });
  }

  async #removeUntilDead(): Promise<void> {
    const { clock } = this.#context;
    const retryForMs = this.#state.evidence.interruption?.unconfirmed ? 0 : timing.confirmKillMs;
    for (let tries = 0; !this.#state.dead; tries++) {
      const removal = this.#remove().then(
        () => Object.assign(this.#state, { dead: true }),
        (error) => tries === 0 && console.error("Could not remove an attempt:", error),
      );
      if (tries === 0 && !(await settlesWithin(clock, retryForMs, removal))) await this.#journal.publish();
      await removal;
      this.log.flush(true);
      if (this.#state.dead || tries === 0) await this.#journal.publish();
      if (!this.#state.dead) await clock.sleep(timing.upkeepMs);
    }
  }
}
