// Finds the cgroup of a container that has no parent, when its pid is not known yet. The engine does not say where it puts these.
import type { Cgroup, Cgroups } from "../../host/cgroup.ts";

/**
 * A search holds up the whole shim, and finds nothing for a short job whose cgroup has gone already. After such a search, the
 * next one is put off for this many times as long as it took, so that a burst of short jobs cannot fill the shim's time.
 */
const REST_AFTER_FAILED_SEARCH = 20;

export class ContainerCgroups {
  readonly #cgroups: Cgroups;
  readonly #now: () => number;
  #lastFound: { containerId: string; path: string } | undefined;
  #restsUntil = 0;

  constructor(cgroups: Cgroups, now = () => performance.now()) {
    this.#cgroups = cgroups;
    this.#now = now;
  }

  /** A search is slow on a host with many cgroups, so this first looks beside the cgroup that the last search found. */
  find(containerId: string): Cgroup | undefined {
    const last = this.#lastFound;
    const beside = last && this.#cgroups.at(last.path.replace(last.containerId, containerId));
    if (beside?.exists()) return beside;
    const path = this.#search(containerId);
    if (!path) return undefined;
    this.#lastFound = { containerId, path };
    return this.#cgroups.at(path);
  }

  #search(containerId: string): string | undefined {
    const startedAt = this.#now();
    if (startedAt < this.#restsUntil) return undefined;
    const path = this.#cgroups.pathOfOneNamedWith(containerId);
    const endedAt = this.#now();
    if (!path) this.#restsUntil = endedAt + REST_AFTER_FAILED_SEARCH * (endedAt - startedAt);
    return path;
  }
}
