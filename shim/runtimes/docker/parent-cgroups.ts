// A container's cgroup vanishes the moment that the container exits, and Docker's flag and its event can both miss a
// kill for memory. So each container goes under a parent cgroup, whose counters outlive the container and the shim.
//
// Where the shim may remove cgroups, each attempt has a parent of its own. Elsewhere the engine makes the parent, and
// only root could remove it. The shim then keeps a pool: attempts take turns in the same few parents, and each attempt
// counts from where the counters stood when its turn began. The pool is as large as the most jobs that ever ran at once.
import { rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { type Cgroups, type Counters, counters } from "../../host/cgroup.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import type { EngineFacts } from "./facts.ts";

/** An attempt's turn in a pooled parent. It is kept in the attempt's folder, where the next shim finds it. */
const lease = z.object({ format: z.literal(1), path: z.string(), baseline: counters });
type Lease = z.infer<typeof lease>;

export interface ParentOptions {
  cgroups: Cgroups;
  folder: StateFolder;
  owner: string;
  /** The cgroup that the parents go under, if the host's owner has chosen one. */
  cgroupRoot: string | undefined;
}

export class ParentCgroups {
  readonly #options: ParentOptions;
  /** By attempt id. */
  readonly #leases = new Map<string, Lease>();

  constructor(options: ParentOptions) {
    this.#options = options;
    for (const attemptId of options.folder.attemptIds()) {
      const stored = options.folder.load(this.#leaseFile(attemptId), lease);
      if (stored) this.#leases.set(attemptId, stored);
    }
  }

  /** Where the attempt's parent is, if it has one. Only a pooled parent has a `baseline`. */
  of(attemptId: string): { path: string; baseline?: Counters } {
    return this.#leases.get(attemptId) ?? { path: join(this.#options.cgroupRoot ?? "/", `berth-${attemptId}`) };
  }

  /** Gives the `CgroupParent` for the attempt's container, or nothing where no parent would be of use. */
  async assign(attemptId: string, facts: EngineFacts): Promise<string | undefined> {
    const { cgroups, cgroupRoot, folder } = this.#options;
    const usesSlices = facts.cgroupDriver === "systemd";
    const rootPath = usesSlices ? slicePath(cgroupRoot) : (cgroupRoot ?? "/");
    const root = cgroups.at(rootPath);
    if (!facts.sharesKernel || facts.isRootless || !root?.exists()) return undefined;
    if (!usesSlices && root.isWritable()) return this.of(attemptId).path;
    // On cgroup v1 a parent does not count its children's kills.
    if (cgroups.version !== 2) return undefined;

    const taken = this.#leases.get(attemptId) ?? this.#firstFree(rootPath, usesSlices);
    this.#leases.set(attemptId, taken);
    await folder.save(this.#leaseFile(attemptId), taken);
    // systemd is given a slice's name alone, since the name spells out the slice's place in the tree.
    return usesSlices ? taken.path.split("/").at(-1) : taken.path;
  }

  /** Removes the attempt's own parent, or ends its turn in a pooled one. Throws while its own has processes. */
  release(attemptId: string): void {
    if (this.#leases.delete(attemptId)) rmSync(this.#leaseFile(attemptId), { force: true });
    else this.#options.cgroups.at(this.of(attemptId).path)?.remove();
  }

  #firstFree(rootPath: string, usesSlices: boolean): Lease {
    const { cgroups, owner } = this.#options;
    const inUse = new Set([...this.#leases.values()].map(({ path }) => path));
    for (let index = 0; ; index++) {
      const name = `berth_${owner.slice(0, 8)}_${index}`;
      const path = join(rootPath, usesSlices ? childSlice(rootPath, name) : name);
      const cgroup = cgroups.at(path);
      // A process that the engine has lost track of would be counted against the next attempt.
      if (cgroup && !inUse.has(path) && cgroup.allPids().length === 0)
        return { format: 1, path, baseline: cgroup.counters() };
    }
  }

  #leaseFile(attemptId: string): string {
    return join(this.#options.folder.attemptFolder(attemptId), "cgroup.json");
  }
}

/** By default the parents go where Docker puts its containers, so that limits on that slice still hold for jobs. */
const slicePath = (cgroupRoot: string | undefined) => (cgroupRoot?.endsWith(".slice") ? cgroupRoot : "/system.slice");

/** The child `x` of `/a.slice/a-b.slice` is named `a-b-x.slice`. */
const childSlice = (parentPath: string, name: string) =>
  parentPath.replace(/^.*\/|\.slice$/g, "").concat(`-${name}.slice`);
