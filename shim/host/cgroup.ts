// Control groups, v1 and v2.
import { accessSync, constants, existsSync, mkdirSync, readdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import * as z from "zod";
import { codeOf } from "../../core/errors.ts";
import { nearLimit } from "../../core/verdict/memory.ts";
import type { Measurement } from "../runtimes/sandbox.ts";
import { counter, readIfThere } from "./files.ts";

interface Mount {
  folder: string;
  /** The cgroup that `folder` shows. Inside a container it is not the root. */
  root: string;
  version: 1 | 2;
  options: string[];
}

/** The cgroup filesystems that this process can see. */
export class Cgroups {
  readonly #mounts: Mount[];
  readonly #memory: Mount | undefined;

  constructor(mountinfo = readIfThere("/proc/self/mountinfo") ?? "") {
    this.#mounts = mountinfo.split("\n").flatMap((line): Mount[] => {
      const [, root, folder, v2, options] = /^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2)? \S+ (\S+)/.exec(line) ?? [];
      return root && folder && options ? [{ folder, root, version: v2 ? 2 : 1, options: options.split(",") }] : [];
    });
    this.#memory = this.#mountFor("memory");
  }

  get version(): 1 | 2 | undefined {
    return this.#memory?.version;
  }

  /** The path of a process's memory cgroup, from the text of its /proc/PID/cgroup. */
  pathIn(procCgroup: string | undefined): string | undefined {
    const line = this.version === 1 ? /^\d+:(?:[^:]*,)?memory(?:,[^:]*)?:(.*)$/m : /^0::(.*)$/m;
    return line.exec(procCgroup ?? "")?.[1];
  }

  at(path: string): Cgroup | undefined {
    if (!this.#memory) return undefined;
    const under = ({ folder, root }: Mount) => join(folder, relative(root, path));
    const cpu = this.#mountFor("cpuacct") ?? this.#memory;
    return new Cgroup(this.#memory.version, under(this.#memory), under(cpu), this.#mounts.map(under));
  }

  /** Searches all the memory cgroups, which are hundreds on some hosts, for one whose own name contains `text`. */
  pathOfOneNamedWith(text: string): string | undefined {
    const mount = this.#memory;
    const found = mount && findFolderBelow(mount.folder, text);
    return found && join(mount.root, relative(mount.folder, found));
  }

  #mountFor(controller: string): Mount | undefined {
    const separate = this.#mounts.find(({ version, options }) => version === 1 && options.includes(controller));
    return separate ?? this.#mounts.find(({ version }) => version === 2);
  }
}

const files = {
  1: { usage: "memory.usage_in_bytes", peak: "memory.max_usage_in_bytes", kills: "memory.oom_control", stat: "total_" },
  2: { usage: "memory.current", peak: "memory.peak", kills: "memory.events", stat: "" },
};

/** What a cgroup and its descendants have added up since it was made. A figure that cannot be read is zero. */
export const counters = z.object({
  oomKills: z.number(),
  /** How often a memory limit was reached. Only cgroup v2 counts this for descendants. */
  limitHits: z.number(),
  /** How often no memory could be freed at such a limit, so that the kernel had to kill. This too is only on cgroup v2. */
  limitOoms: z.number().default(0),
  peakBytes: z.number(),
  /** The memory that is charged to it now, cached files included. */
  chargedBytes: z.number(),
  cpuSeconds: z.number(),
});
export type Counters = z.infer<typeof counters>;

export class Cgroup {
  readonly folder: string;
  readonly #version: 1 | 2;
  readonly #cpuFolder: string;
  readonly #allFolders: string[];

  constructor(version: 1 | 2, folder: string, cpuFolder: string, allFolders: string[]) {
    this.folder = folder;
    this.#version = version;
    this.#cpuFolder = cpuFolder;
    this.#allFolders = allFolders;
  }

  exists(): boolean {
    return existsSync(this.folder);
  }

  isWritable(): boolean {
    return isWritable(this.folder);
  }

  /** On v1 this counts the cgroup's own processes alone; on v2 its descendants' too. */
  oomKills(): number | undefined {
    return counter(this.#read(files[this.#version].kills), "oom_kill");
  }

  measure(): Measurement {
    const names = files[this.#version];
    const stat = this.#read("memory.stat");
    const usage = numberIn(this.#read(names.usage));
    const droppable = counter(stat, `${names.stat}inactive_file`) ?? 0;
    return {
      memoryBytes: usage === undefined ? undefined : Math.max(0, usage - droppable),
      peakBytes: numberIn(this.#read(names.peak)),
      oomKills: this.oomKills(),
      cpuSeconds: this.#cpuSeconds(),
      sharedBytes: counter(stat, `${names.stat}shmem`),
    };
  }

  counters(): Counters {
    const names = files[this.#version];
    const events = this.#read(names.kills);
    return {
      oomKills: counter(events, "oom_kill") ?? 0,
      limitHits: counter(events, "max") ?? 0,
      limitOoms: counter(events, "oom") ?? 0,
      peakBytes: numberIn(this.#read(names.peak)) ?? 0,
      chargedBytes: numberIn(this.#read(names.usage)) ?? 0,
      cpuSeconds: this.#cpuSeconds() ?? 0,
    };
  }

  /**
   * The kernel counts a kill in the victim's cgroup also when it is the host that has run out of memory, or a cgroup higher
   * up. This tells such kills from those at a limit on this cgroup or below it. `baseline` has the counts of earlier attempts.
   * A cgroup that is gone, or has seen nothing of the job, gives no answer.
   */
  rulesOutMemoryLimit(limitBytes: number, baseline = { oomKills: 0, limitOoms: 0 }): boolean | undefined {
    if (this.#version === 2) {
      const { oomKills, limitOoms } = this.counters();
      return oomKills > baseline.oomKills ? limitOoms === baseline.limitOoms : undefined;
    }
    // cgroup v1 has no such count, so only a low peak can show it. The limit also covers what has been swapped out.
    const peaks = [files[1].peak, "memory.memsw.max_usage_in_bytes"].map((name) => numberIn(this.#read(name)) ?? 0);
    const peakBytes = Math.max(...peaks);
    return peakBytes > 0 ? !nearLimit(peakBytes, limitBytes) : undefined;
  }

  /** The cgroup's own processes, without those of its descendants. */
  pids(): number[] {
    return pidsIn(this.folder);
  }

  /** The processes of the cgroup and its descendants. A process that is being moved may be in only some v1 hierarchies. */
  allPids(): number[] {
    return [...new Set(this.#allFolders.flatMap(foldersOfTree).flatMap(pidsIn))];
  }

  /** Gives it the CPU weight of `other`, if this user may. */
  copyCpuWeight(other: Cgroup): void {
    const name = this.#version === 1 ? "cpu.shares" : "cpu.weight";
    for (const [index, folder] of this.#allFolders.entries()) {
      const weight = readIfThere(join(other.#allFolders[index] ?? "", name));
      if (weight && isWritable(join(folder, name))) writeFileSync(join(folder, name), weight);
    }
  }

  /** Makes the cgroup, with a memory limit and no swap. */
  create(limitBytes: number): void {
    mkdirSync(this.folder, { recursive: true });
    const [limit, swap, swapBytes] =
      this.#version === 1
        ? ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes", limitBytes]
        : ["memory.max", "memory.swap.max", 0];
    writeFileSync(join(this.folder, limit), String(limitBytes), { flag: "r+" });
    if (existsSync(join(this.folder, swap))) writeFileSync(join(this.folder, swap), String(swapBytes));
  }

  /** Removes it from every hierarchy. Throws while it still has processes. */
  remove(): void {
    for (const folder of this.#allFolders.flatMap(foldersOfTree)) unlessGone(() => rmdirSync(folder));
  }

  #cpuSeconds(): number | undefined {
    const nanos = numberIn(readIfThere(join(this.#cpuFolder, "cpuacct.usage")));
    const micros = nanos === undefined ? counter(this.#read("cpu.stat"), "usage_usec") : nanos / 1e3;
    return micros === undefined ? undefined : micros / 1e6;
  }

  #read(name: string): string | undefined {
    return readIfThere(join(this.folder, name));
  }
}

const numberIn = (text: string | undefined) => (text ? Number(text) : undefined);

const pidsIn = (folder: string) =>
  (readIfThere(join(folder, "cgroup.procs")) ?? "").split("\n").filter(Boolean).map(Number);

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** The folder and every folder below it, each after its children. */
function foldersOfTree(folder: string): string[] {
  const entries = unlessGone(() => readdirSync(folder, { withFileTypes: true }));
  if (!entries) return [];
  const children = entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
  return [...children.flatMap(foldersOfTree), folder];
}

/** Other users' cgroups may be closed to this one, and any cgroup may vanish. The search passes over those. */
function findFolderBelow(folder: string, text: string): string | undefined {
  try {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (!entry.isDirectory()) continue;
      const child = join(folder, entry.name);
      const found = entry.name.includes(text) ? child : findFolderBelow(child, text);
      if (found) return found;
    }
    return undefined;
  } catch {
    return undefined;
  }
}

/** The engine may remove a cgroup at any moment. */
function unlessGone<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    return undefined;
  }
}

/** How many processes the kernel has killed for memory on the whole host. */
export const hostOomKills = (): number | undefined => counter(readIfThere("/proc/vmstat"), "oom_kill");
