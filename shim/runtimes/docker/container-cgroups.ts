// Finds a container's own cgroup. The engine does not say where it puts these, so the shim learns that from their processes.
import type { Cgroup, Cgroups } from "../../host/cgroup.ts";
import { readIfThere } from "../../host/files.ts";

export class ContainerCgroups {
  readonly #cgroups: Cgroups;
  #lastSeen: { containerId: string; path: string } | undefined;

  constructor(cgroups: Cgroups) {
    this.#cgroups = cgroups;
  }

  /**
   * Notes where the process's cgroup is. A pid from the engine may be another kernel's or another namespace's, so it is
   * trusted only if its cgroup names the container. Returns whether that is so.
   */
  learnFrom(containerId: string, pid: number): boolean {
    const procCgroup = readIfThere(`/proc/${pid}/cgroup`);
    const path = this.#cgroups.pathIn(procCgroup);
    if (path?.includes(containerId)) this.#lastSeen = { containerId, path };
    return !!procCgroup?.includes(containerId);
  }

  /** Where the container's cgroup is, if the engine has put it in the same place as the last one that was seen. */
  of(containerId: string): Cgroup | undefined {
    const seen = this.#lastSeen;
    return seen && this.#cgroups.at(seen.path.replace(seen.containerId, containerId));
  }
}
