// A container as the host's kernel sees it: its cgroup and its /dev/shm. Both vanish the moment that it exits, so
// where the shim has the rights it keeps a hold on each: a parent cgroup of its own, and an open descriptor.
import { closeSync, fstatSync, openSync, readdirSync, statfsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Clock } from "../../core/clock.ts";
import type { Cgroup, Cgroups } from "../host/cgroup.ts";
import { readIfThere } from "../host/files.ts";
import type { Measurement } from "../sandbox.ts";
import type { EngineFacts } from "./facts.ts";

/** The runtime holds a container's first process for ten milliseconds or more before it lets the command run. */
const SHM_HUNT_MS = 2;

export class Footprint {
  readonly #cgroups: Cgroups;
  readonly #parentPath: string;
  readonly #clock: Clock;
  #own: Cgroup | undefined;
  #shm: number | undefined;
  /** The time stamp of /dev/shm, if it was caught before the command could change it. */
  #shmUnusedAt: number | undefined;

  constructor(cgroups: Cgroups, parentPath: string, clock: Clock) {
    this.#cgroups = cgroups;
    this.#parentPath = parentPath;
    this.#clock = clock;
  }

  /** Only where the shim can remove it afterwards. With the systemd driver it would be a slice, which it cannot. */
  parentFor({ sharesKernel, usesCgroupfs }: EngineFacts): string | undefined {
    const removable = sharesKernel && usesCgroupfs && this.#cgroups.at(dirname(this.#parentPath))?.isWritable();
    return removable ? this.#parentPath : undefined;
  }

  /** Catches /dev/shm while the container is `starting`, so that a job which fills it and exits at once is seen. */
  async ambush(containerId: string, starting: AbortSignal): Promise<void> {
    const own = this.#cgroups.at(join(this.#parentPath, containerId));
    while (own && !starting.aborted && this.#shm === undefined) {
      await this.#clock.sleep(SHM_HUNT_MS, starting);
      // A read that fails costs far more than a look, and most of a start goes by before there is a cgroup.
      if (own.exists()) for (const pid of own.pids()) this.#holdShm(pid);
    }
    if (this.#shm === undefined || readdirSync(`/proc/self/fd/${this.#shm}`).length > 0) return;
    this.#shmUnusedAt = fstatSync(this.#shm).mtimeMs;
  }

  /** The pid may be another kernel's or another namespace's, so it is trusted only if its cgroup names the container. */
  locate(containerId: string, pid: number): void {
    const byPid = this.#cgroups.pathIn(readIfThere(`/proc/${pid}/cgroup`));
    const own = this.#cgroups.at(byPid?.includes(containerId) ? byPid : join(this.#parentPath, containerId));
    if (!own?.exists()) return;
    this.#own = own;
    for (const member of own.pids().slice(0, 3)) this.#holdShm(member);
  }

  /** Nothing if the shim cannot see the container. */
  measure(): Measurement | undefined {
    const parent = this.#cgroups.at(this.#parentPath);
    const [inner, outer] = [this.#own, parent].map((cgroup) => (cgroup?.exists() ? cgroup.measure() : undefined));
    if (!this.#own && !outer) return undefined;
    const shm = this.#shm === undefined ? undefined : statfsSync(`/proc/self/fd/${this.#shm}`);
    return {
      memoryBytes: inner?.memoryBytes,
      peakBytes: outer?.peakBytes ?? inner?.peakBytes,
      cpuSeconds: inner?.cpuSeconds,
      oomKills: Math.max(inner?.oomKills ?? 0, outer?.oomKills ?? 0),
      shmBytes: shm && (shm.blocks - shm.bfree) * shm.bsize,
      shmUsed: this.#shm === undefined ? undefined : fstatSync(this.#shm).mtimeMs !== this.#shmUnusedAt,
      sharedBytes: inner?.sharedBytes,
    };
  }

  /** Those that the shim can see. */
  pids(): number[] {
    return this.#own?.pids() ?? [];
  }

  remove(): void {
    if (this.#shm !== undefined) closeSync(this.#shm);
    this.#shm = undefined;
    const parent = this.#cgroups.at(this.#parentPath);
    if (parent?.exists()) parent.remove();
  }

  #holdShm(pid: number): void {
    if (this.#shm !== undefined) return;
    try {
      // Until the process has moved into the container's root, this path leads to the host's.
      const mark = statSync(`/proc/${pid}/root/.dockerenv`, { throwIfNoEntry: false });
      if (!mark || mark.dev === statSync("/").dev) return;
      const descriptor = openSync(`/proc/${pid}/root/dev/shm`, "r");
      if (fstatSync(descriptor).dev !== statSync("/dev/shm").dev) this.#shm = descriptor;
      else closeSync(descriptor);
    } catch {
      // Not there yet, gone already, or not this user's to see.
    }
  }
}
