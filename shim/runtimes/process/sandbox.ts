import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Clock } from "../../../core/clock.ts";
import { argvOf } from "../../../core/command/script.ts";
import { SIGKILL_EXIT } from "../../../core/command/signals.ts";
import { codeOf } from "../../../core/errors.ts";
import type { Plan } from "../../../core/protocol/protocol.ts";
import { isUnderHome } from "../../../core/spec/paths.ts";
import type { Writes } from "../../../core/verdict/evidence.ts";
import type { Cgroup, Cgroups } from "../../host/cgroup.ts";
import { readIfThere } from "../../host/files.ts";
import { removeTree } from "../../host/remove-tree.ts";
import { measureWrites } from "../../host/writes.ts";
import { timing } from "../../timing.ts";
import {
  type Exit,
  Faulted,
  type Measurement,
  NeverStarted,
  type Observer,
  type Sandbox,
  type SecretEnv,
  variablesIn,
  type Workspace,
} from "../sandbox.ts";
import { exitCodeIn, keeperScript, NO_EXIT_YET } from "./keeper.ts";
import { foldersOf, jobEnvironment, workingDirOf } from "./layout.ts";
import { copyPipes } from "./pipes.ts";
import { type JobProcess, JobProcesses, signalProcess } from "./processes.ts";
import { Watchdog } from "./watchdog.ts";
import { folderWorkspace } from "./workspace.ts";

const run = promisify(execFile);
/** Files are stamped from a clock that only moves once a scheduler tick. */
const FILE_CLOCK_LAG_MS = 10;

interface Options {
  attemptId: string;
  plan: Plan;
  folder: string;
  bootId: string;
  cgroups: Cgroups;
  /** The path for the job's cgroup. Without one, a watchdog keeps the memory limit. */
  newCgroup: string | undefined;
  env: NodeJS.ProcessEnv;
  clock: Clock;
}

export class ProcessSandbox implements Sandbox {
  readonly workspace: Workspace;
  readonly #options: Options;
  readonly #folder: string;
  readonly #home: string;
  readonly #workingDir: string;
  readonly #argv: string[];
  readonly #processes: JobProcesses;
  readonly #cgroupPath: string | undefined;
  readonly #cgroup: Cgroup | undefined;
  readonly #watchdog: Watchdog;
  #secretEnv: SecretEnv | undefined;

  constructor(options: Options) {
    this.#options = options;
    ({ folder: this.#folder, home: this.#home } = foldersOf(options.folder));
    this.#workingDir = workingDirOf(options.plan, this.#home);
    this.workspace = folderWorkspace(this.#home, this.#workingDir);
    this.#argv = argvOf(options.plan, existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh") ?? [];
    this.#processes = new JobProcesses(options.attemptId);
    this.#watchdog = new Watchdog(options.plan.memoryBytes);
    // An earlier shim may have had another cgroup to put it under, or none.
    this.#cgroupPath = readIfThere(this.#file("cgroup")) ?? options.newCgroup;
    this.#cgroup = this.#cgroupPath ? options.cgroups.at(this.#cgroupPath) : undefined;
  }

  diskPath(): string {
    return join(this.#options.folder, "..");
  }

  async pull(): Promise<void> {}

  async create(secretEnv?: SecretEnv): Promise<void> {
    this.#secretEnv = secretEnv;
    const { user, workingDir, memoryBytes } = this.#options.plan;
    if (user)
      throw new Faulted({ kind: "refused", detail: "a job without an image runs as you, so it cannot set user." });
    if (workingDir && isUnderHome(workingDir)) mkdirSync(this.#workingDir, { recursive: true });
    if (workingDir && !statSync(this.#workingDir, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Faulted({
        kind: "refused",
        detail: `this host has no folder ${workingDir} to use as the job's working_dir.`,
      });
    }
    mkdirSync(join(this.#home, ".tmp"), { recursive: true });
    writeFileSync(this.#file("cgroup"), this.#cgroupPath ?? "");
    writeFileSync(this.#file("boot"), this.#options.bootId);
    writeFileSync(this.#file("exit"), NO_EXIT_YET);
    this.#cgroup?.create(memoryBytes);
  }

  /** Not before the start, since the program may be one of the job's files. */
  async #findProgram(): Promise<void> {
    const [executable = ""] = this.#argv;
    const find = ["-c", 'case $0 in */*) [ -f "$0" ] && [ -x "$0" ] ;; *) command -v "$0" ;; esac', executable];
    await run("/bin/sh", find, { cwd: this.#workingDir, env: this.#env() }).catch(() => {
      throw new Faulted({ kind: "no_executable", executable, detail: "this host has no such program." });
    });
  }

  async run(observer: Observer): Promise<Exit> {
    const { attemptId, plan, clock } = this.#options;
    if (plan.hasSecrets && !this.#secretEnv) throw new NeverStarted();
    if (plan.entrypoint || plan.shell) await this.#findProgram();
    const procs = this.#cgroup ? join(this.#cgroup.folder, "cgroup.procs") : "";
    const args = ["-c", keeperScript(attemptId), "berth-keeper", this.#workingDir, procs, ...this.#argv];
    const startedAt = clock.now();
    const keeper = spawn("/bin/sh", args, { cwd: this.#folder, env: this.#env(), detached: true, stdio: "ignore" });
    await once(keeper, "spawn");
    while (!this.#keeperPid() && keeper.exitCode === null && keeper.signalCode === null) await clock.sleep(1);
    if (!this.#keeperPid())
      throw new Faulted({ kind: "no_space", detail: "the job's pipes and pid could not be written" });
    observer.started(startedAt);
    return this.#watch(observer);
  }

  async resume(observer: Observer): Promise<Exit> {
    try {
      // The keeper claims this file before it starts the job, so taking it first keeps a late one from starting.
      writeFileSync(this.#file("pid"), "", { flag: "wx" });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
      await this.#options.clock.sleep(timing.sampleMs);
    }
    const keeper = this.#keeperPid();
    if (!keeper) throw new NeverStarted();
    // No shim saw the keeper go, so it need not have been killed. These files may be a copy that has been put back.
    if (!this.#processes.isRunning(keeper) && exitCodeIn(readIfThere(this.#file("exit"))) === undefined)
      throw new Faulted({ kind: "lost", cause: "state", detail: "it has ended, and its exit code was not recorded" });
    if (!this.#cgroup) for (const { pid } of this.#members()) signalProcess(pid, "SIGCONT");
    observer.started(statSync(this.#file("pid")).mtimeMs);
    return this.#watch(observer);
  }

  async variables(): Promise<SecretEnv> {
    return variablesIn(readIfThere(`/proc/${this.#keeperPid()}/environ`)?.split("\0") ?? []);
  }

  async signal(kind: "stop" | "kill"): Promise<void> {
    const members = this.#members();
    if (kind === "kill") {
      for (const { pid } of members) signalProcess(pid, "SIGKILL");
      return;
    }
    // The job's own group gets it all at once, so that no shell sees its child end before it has had the signal too.
    const keeper = this.#keeperPid();
    if (keeper && members.some(({ group }) => group === keeper)) signalProcess(-keeper, "SIGTERM");
    for (const { pid, group } of members) if (group !== keeper) signalProcess(pid, "SIGTERM");
  }

  async measure(): Promise<Measurement> {
    const members = this.#members(this.#cgroup?.pids());
    const cpuSeconds = members.reduce((sum, member) => sum + member.cpuSeconds, 0);
    if (this.#cgroup) return { ...this.#cgroup.measure(), cpuSeconds, sharedBytes: undefined, countsEveryKill: true };
    const { memoryBytes, peakBytes } = this.#watchdog;
    return { memoryBytes, peakBytes, cpuSeconds };
  }

  rulesOutMemoryLimit(): boolean | undefined {
    return this.#cgroup?.rulesOutMemoryLimit(this.#options.plan.memoryBytes);
  }

  writes(): Promise<Writes> {
    return measureWrites(
      [this.#home],
      this.#members().map(({ pid }) => pid),
      (path) => path === join(this.#home, ".tmp"),
    );
  }

  suspend(): void {
    if (!this.#cgroup) for (const { pid } of this.#members()) signalProcess(pid, "SIGSTOP");
  }

  async remove(): Promise<void> {
    await this.#killMembers();
    const keeper = this.#keeperPid();
    if (keeper && this.#processes.isRunning(keeper)) signalProcess(keeper, "SIGKILL");
    this.#cgroup?.remove();
    await removeTree(this.#folder);
  }

  async #watch(observer: Observer): Promise<Exit> {
    const gone = new AbortController();
    const [exit] = await Promise.all([
      this.#awaitExit(observer).finally(() => gone.abort()),
      copyPipes(this.#folder, observer.log, this.#options.clock, gone.signal),
    ]);
    return exit;
  }

  async #awaitExit(observer: Observer): Promise<Exit> {
    for (let pause = 2; ; pause = Math.min(pause * 1.5, timing.watchdogMs)) {
      await this.#options.clock.sleep(pause);
      if (!this.#cgroup) observer.oom("watchdog", this.#watchdog.inspect(this.#members()));
      const exit = this.#exit();
      if (!exit) continue;
      // As in a container, what the command left running ends with it.
      await this.#killMembers();
      return exit;
    }
  }

  #exit(): Exit | undefined {
    const keeper = this.#keeperPid();
    const keeperLives = keeper !== undefined && this.#processes.isRunning(keeper);
    const exitCode = exitCodeIn(readIfThere(this.#file("exit")));
    if (exitCode !== undefined)
      return { exitCode, at: Math.ceil(statSync(this.#file("exit")).mtimeMs) + FILE_CLOCK_LAG_MS };
    // Only SIGKILL ends a keeper early, as when the job sends it to its own process group.
    return keeperLives ? undefined : { exitCode: SIGKILL_EXIT, at: this.#options.clock.now() };
  }

  async #killMembers(): Promise<void> {
    const { clock } = this.#options;
    for (const deadline = clock.now() + timing.confirmKillMs; this.#members().length > 0; await clock.sleep(5)) {
      if (clock.now() > deadline) throw new Error("Some of the job's processes are still running after SIGKILL.");
      await this.signal("kill");
    }
  }

  /** The job's processes, without the keeper. */
  #members(among?: number[]): JobProcess[] {
    const keeper = this.#keeperPid();
    if (!keeper) return [];
    const found = this.#processes.list(keeper, among).filter(({ pid }) => pid !== keeper);
    const hidden = this.#cgroup?.pids().filter((pid) => !found.some((member) => member.pid === pid)) ?? [];
    return [...found, ...hidden.map((pid) => ({ pid, residentBytes: 0, cpuSeconds: 0 }))];
  }

  #keeperPid(): number | undefined {
    // After a reboot the number is somebody else's.
    if (readIfThere(this.#file("boot")) !== this.#options.bootId) return undefined;
    return Number(readIfThere(this.#file("pid"))) || undefined;
  }

  #env(): NodeJS.ProcessEnv {
    const { env, plan, attemptId } = this.#options;
    return { ...jobEnvironment(attemptId, plan, this.#home, env), ...this.#secretEnv };
  }

  #file(name: string): string {
    return join(this.#folder, name);
  }
}
