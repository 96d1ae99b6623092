// Finds the cgroup of a container that has no parent, when its pid is not known yet. The engine does not say where it puts these.
import type { Cgroup, Cgroups } from "../../host/cgroup.ts";

export class ContainerCgroups {
  readonly #cgroups: Cgroups;
  #lastFound: { containerId: string; path: string } | undefined;

  constructor(cgroups: Cgroups) {
    this.#cgroups = cgroups;
  }

  /** A search is slow on a host with many cgroups, so this first looks beside the cgroup that the last search found. */
  find(containerId: string): Cgroup | undefined {
    const last = this.#lastFound;
    const beside = last && this.#cgroups.at(last.path.replace(last.containerId, containerId));
    if (beside?.exists()) return beside;
    const path = this.#cgroups.pathOfOneNamedWith(containerId);
    if (!path) return undefined;
    this.#lastFound = { containerId, path };
    return this.#cgroups.at(path);
  }
}
