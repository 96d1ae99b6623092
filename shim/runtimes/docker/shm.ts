// A container's /dev/shm. It is a filesystem of its own, which vanishes when the container exits. An open descriptor
// keeps it, so that the shim can still see how full a job left it.
import { closeSync, fstatSync, openSync, readdirSync, statfsSync, statSync } from "node:fs";
import type { Measurement } from "../sandbox.ts";

export class SharedMemory {
  #descriptor: number | undefined;
  /** The folder's time stamp, if it was read before the command could change it. */
  #unusedAt: number | undefined;

  get isOpen(): boolean {
    return this.#descriptor !== undefined;
  }

  /** Opens it through one of the container's processes. The kernel allows that to root, and to the process's user. */
  openThrough(pid: number): void {
    if (this.isOpen) return;
    try {
      // Until the process has moved into the container's root, this path leads to the host's root.
      const mark = statSync(`/proc/${pid}/root/.dockerenv`, { throwIfNoEntry: false });
      if (!mark || mark.dev === statSync("/").dev) return;
      const descriptor = openSync(`/proc/${pid}/root/dev/shm`, "r");
      if (fstatSync(descriptor).dev !== statSync("/dev/shm").dev) this.#descriptor = descriptor;
      else closeSync(descriptor);
    } catch {
      // The process is not there yet, has gone already, or belongs to another user.
    }
  }

  /** Call this before the command starts. `measure` can then tell whether the command ever put a file there. */
  markUnused(): void {
    if (this.#descriptor === undefined || readdirSync(`/proc/self/fd/${this.#descriptor}`).length > 0) return;
    this.#unusedAt = fstatSync(this.#descriptor).mtimeMs;
  }

  measure(): Pick<Measurement, "shmBytes" | "shmUsed"> {
    if (this.#descriptor === undefined) return {};
    const { blocks, bfree, bsize } = statfsSync(`/proc/self/fd/${this.#descriptor}`);
    return { shmBytes: (blocks - bfree) * bsize, shmUsed: fstatSync(this.#descriptor).mtimeMs !== this.#unusedAt };
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#unusedAt = undefined;
  }
}
