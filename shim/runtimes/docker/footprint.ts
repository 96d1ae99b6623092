// A container as the host's kernel sees it: its cgroup, the parent of that cgroup, and its /dev/shm.
import { join } from "node:path";
import type { Clock } from "../../../core/clock.ts";
import type { Plan } from "../../../core/protocol/protocol.ts";
import { counted } from "../../../core/units.ts";
import type { Cgroup, Cgroups } from "../../host/cgroup.ts";
import { readIfThere } from "../../host/files.ts";
import { type Measurement, NotRemoved } from "../sandbox.ts";
import type { ContainerCgroups } from "./container-cgroups.ts";
import type { EngineFacts } from "./facts.ts";
import type { ParentCgroups } from "./parent-cgroups.ts";
import { SharedMemory } from "./shm.ts";
import { usedSince } from "./used-since.ts";

/**
 * The runtime holds a container's first process for ten milliseconds or more before it lets the command run. Where more
 * containers are starting than the host has CPUs, that time grows in proportion, and so does this one.
 */
const SHM_POLL_MS = 2;
/** A killed process leaves its cgroup within moments, unless it is stuck in the kernel. */
const KILL_WAIT = { tries: 50, ms: 20 };

export interface FootprintParts {
  attemptId: string;
  cgroups: Cgroups;
  containers: ContainerCgroups;
  parents: ParentCgroups;
  /** The attempts on this host whose containers are starting. */
  starts: Set<string>;
  clock: Clock;
}

export class Footprint {
  readonly shm = new SharedMemory();
  readonly #parts: FootprintParts;
  #own: Cgroup | undefined;
  /** The highest count of kills that has been read. It outlasts the cgroup that it was read from. */
  #kills = 0;

  constructor(parts: FootprintParts) {
    this.#parts = parts;
  }

  /** Gives the container's `CgroupParent`, if it is to have one. */
  assignParent(facts: EngineFacts): Promise<string | undefined> {
    return this.#parts.parents.assign(this.#parts.attemptId, facts);
  }

  releaseParent(): void {
    this.#parts.parents.release(this.#parts.attemptId);
  }

  /** Whether the parent has counted every kill in the container, so that the engine's word is not needed. */
  get countsEveryKill(): boolean {
    return this.#parts.cgroups.version === 2 && !!this.#parent()?.exists();
  }

  /** Opens /dev/shm while the container is `starting`, so that a job which fills it and exits at once is seen. */
  async catchShm(containerId: string, cpus: number, starting: AbortSignal): Promise<void> {
    const { attemptId, starts, clock } = this.#parts;
    const own = this.#childOfParent(containerId);
    starts.add(attemptId);
    while (own && !starting.aborted && !this.shm.isOpen) {
      await clock.sleep(SHM_POLL_MS * Math.ceil(starts.size / cpus), starting);
      // A read that fails costs far more than a look, and most of a start goes by before there is a cgroup.
      if (own.exists()) for (const pid of own.pids()) this.shm.openThrough(pid);
    }
    starts.delete(attemptId);
    this.shm.markUnused();
  }

  /**
   * Call this the moment that the start is answered. containerd begins to watch for kills only after it has let the command
   * run, so the engine never hears of a very early one. The container's cgroup has counted that kill, and is about to vanish.
   */
  countEarlyKills(containerId: string): void {
    const own = this.#parent()?.exists() ? this.#childOfParent(containerId) : this.#parts.containers.find(containerId);
    this.#kills = Math.max(this.#kills, own?.oomKills() ?? 0);
    if (this.#kills > 0) this.#own ??= own;
  }

  /** The pid may be another kernel's or another namespace's, so it is trusted only if its cgroup names the container. */
  locate(containerId: string, pid: number): void {
    const { cgroups } = this.#parts;
    const byPid = cgroups.pathIn(readIfThere(`/proc/${pid}/cgroup`));
    const own = byPid?.includes(containerId) ? cgroups.at(byPid) : this.#childOfParent(containerId);
    if (!own?.exists()) return;
    this.#own = own;
    // The kernel weighs a cgroup against its siblings, and under a parent the container has none.
    this.#parent()?.copyCpuWeight(own);
    for (const member of own.pids().slice(0, 3)) this.shm.openThrough(member);
  }

  /** Returns nothing if the shim cannot see the container's cgroup or its parent. */
  measure({ memoryBytes, privileged }: Pick<Plan, "memoryBytes" | "privileged">): Measurement | undefined {
    const inner = this.#own?.exists() ? this.#own.measure() : undefined;
    const outer = this.#measureParent(memoryBytes);
    if (!this.#own && !outer) return undefined;
    this.#kills = Math.max(this.#kills, inner?.oomKills ?? 0, outer?.oomKills ?? 0);
    return {
      ...inner,
      peakBytes: outer?.peakBytes ?? inner?.peakBytes,
      peakBoundBytes: outer?.peakBoundBytes,
      oomKills: this.#kills,
      countsEveryKill: this.countsEveryKill,
      // A privileged job can make cgroups below its own, whose kills cgroup v1 does not count in the job's.
      hasNoKillSoFar: inner?.oomKills === 0 && !privileged,
    };
  }

  /** Either cgroup can show it. The container's own has no history from other attempts, and the parent outlives it. */
  rulesOutMemoryLimit(limitBytes: number): boolean | undefined {
    const { baseline } = this.#parts.parents.of(this.#parts.attemptId);
    return this.#own?.rulesOutMemoryLimit(limitBytes) ?? this.#parent()?.rulesOutMemoryLimit(limitBytes, baseline);
  }

  /** The container's processes, as far as the shim can see them. */
  pids(): number[] {
    return this.#own?.pids() ?? [];
  }

  /** For a container with a parent: whether the kernel shows that its command has not run. */
  showsNoRun(): boolean {
    const parent = this.#parent();
    const pids = parent?.allPids() ?? [];
    if (pids.length > 0) return pids.every(isWaitingToStart);
    const { baseline } = this.#parts.parents.of(this.#parts.attemptId);
    return parent?.counters().cpuSeconds === (baseline?.cpuSeconds ?? 0);
  }

  /** Call this once the engine has removed the container. An engine that crashed can have left processes behind. */
  async remove(): Promise<void> {
    const { clock } = this.#parts;
    const strays = () => this.#parent()?.allPids() ?? [];
    this.shm.close();
    let left = strays();
    for (let tries = 0; tries < KILL_WAIT.tries && left.filter(kill).length > 0; tries++) {
      await clock.sleep(KILL_WAIT.ms);
      left = strays();
    }
    // A process that could not be killed may just have gone by itself.
    if (left.length > 0) left = strays();
    if (left.length === 0) return this.releaseParent();
    const what = `${counted(left.length, "process", "processes")} (pid ${left.join(", ")}) in ${this.#parent()?.folder}`;
    if (!left.every(isWaitingToStart)) throw new Error(`The engine has lost track of ${what}.`);
    throw new NotRemoved(`the engine left ${what}, which never ran the command, and which the shim may not kill`);
  }

  #parent(): Cgroup | undefined {
    const { cgroups, parents, attemptId } = this.#parts;
    return cgroups.at(parents.of(attemptId).path);
  }

  #childOfParent(containerId: string): Cgroup | undefined {
    const { cgroups, parents, attemptId } = this.#parts;
    const { path } = parents.of(attemptId);
    return cgroups.at(join(path, path.endsWith(".slice") ? `docker-${containerId}.scope` : containerId));
  }

  #measureParent(limitBytes: number): Measurement | undefined {
    const parent = this.#parent();
    if (!parent?.exists()) return undefined;
    const { baseline } = this.#parts.parents.of(this.#parts.attemptId);
    return baseline ? usedSince(baseline, parent.counters(), limitBytes) : parent.measure();
  }
}

/** runc sets a container up in a process of this name, which then waits for the word to become the command. */
const isWaitingToStart = (pid: number) => !!readIfThere(`/proc/${pid}/comm`)?.startsWith("runc:[");

/** False if the process has gone, or is not the shim's to kill. */
function kill(pid: number): boolean {
  try {
    // A process of another pid namespace is listed as 0, which would stand for the shim's own process group.
    return pid > 0 && process.kill(pid, "SIGKILL");
  } catch {
    return false;
  }
}
