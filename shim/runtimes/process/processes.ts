// Finds the processes of a job that has no cgroup to list them.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { KiB } from "../../../core/units.ts";
import { counter, readIfThere } from "../../host/files.ts";
import { hasLimitMark, limitMarkOf } from "./limit-mark.ts";

export interface JobProcess {
  pid: number;
  /** Its process group, where that is known. */
  group?: number;
  residentBytes: number;
  /** With that of the children that it has waited for. */
  cpuSeconds: number;
}

const HAS_PROC = existsSync("/proc/self/stat");
const TICKS_PER_SECOND = 100;

export class JobProcesses {
  readonly #variable: string;
  readonly #limitMark: number;
  /** By pid and start time, since reading every process's environment on every look would be slow. */
  #marked = new Map<string, boolean>();

  /** A process that has left the job's session is still known by a variable, or else by its limit mark. */
  constructor(attemptId: string) {
    this.#variable = `BERTH_ATTEMPT_ID=${attemptId}\0`;
    this.#limitMark = limitMarkOf(attemptId);
  }

  isRunning(leader: number): boolean {
    return HAS_PROC ? this.#isMarked(leader) : inProcessGroup(leader).some(({ pid }) => pid === leader);
  }

  /** With `among`, only those pids are looked at, and not every process of the host. */
  list(leader: number, among?: number[]): JobProcess[] {
    if (!HAS_PROC) return inProcessGroup(leader);
    const known = this.#marked;
    this.#marked = new Map();
    const all = (among?.map(String) ?? readdirSync("/proc")).flatMap((name) => {
      const stat = /^\d+$/.test(name) ? readIfThere(`/proc/${name}/stat`) : undefined;
      // The fields that follow the command's name, which may hold anything. See proc_pid_stat(5).
      const [state, ...fields] = stat?.slice(stat.lastIndexOf(")") + 2).split(" ") ?? [];
      if (!state || state === "Z") return [];
      const key = `${name}@${fields[18]}`;
      const marked = known.get(key) ?? this.#isMarked(Number(name));
      this.#marked.set(key, marked);
      const ticks = fields.slice(10, 14).reduce((sum, field) => sum + Number(field), 0);
      return [
        {
          pid: Number(name),
          group: Number(fields[1]),
          session: Number(fields[2]),
          marked,
          cpuSeconds: ticks / TICKS_PER_SECOND,
        },
      ];
    });
    // If the leader's pid has been given to a stranger, so has its session's id.
    const reused = all.some(({ pid, marked }) => pid === leader && !marked);
    return all
      .filter(({ session, marked }) => marked || (session === leader && !reused))
      .map(({ pid, group, cpuSeconds }) => ({
        pid,
        group,
        cpuSeconds,
        residentBytes: kibibytes(`/proc/${pid}/status`, "VmRSS") ?? 0,
      }));
  }

  #isMarked(pid: number): boolean {
    if (readIfThere(`/proc/${pid}/environ`)?.includes(this.#variable)) return true;
    // A daemon that the job started through sudo could never be killed, and would keep the job from ending.
    return hasLimitMark(pid, this.#limitMark) && maySignal(pid);
  }
}

function maySignal(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Slower, but it counts pages that forked workers share once, and leaves out files that the kernel could drop. */
export function ownedBytes({ pid, residentBytes }: JobProcess): number {
  const file = `/proc/${pid}/smaps_rollup`;
  const anonymous = kibibytes(file, "Pss_Anon");
  return anonymous === undefined ? residentBytes : anonymous + (kibibytes(file, "Pss_Shmem") ?? 0);
}

function kibibytes(file: string, name: string): number | undefined {
  const value = counter(readIfThere(file), name);
  return value === undefined ? undefined : value * KiB;
}

/** For systems with no /proc. */
function inProcessGroup(leader: number): JobProcess[] {
  return execFileSync("ps", ["-A", "-o", "pid=,pgid=,rss=,stat=,time="], { encoding: "utf8" })
    .split("\n")
    .flatMap((line) => {
      const [pid, group, resident, state = "Z", time = ""] = line.trim().split(/\s+/);
      if (Number(group) !== leader || state.startsWith("Z")) return [];
      const cpuSeconds = time.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) || 0;
      return [{ pid: Number(pid), group: leader, residentBytes: Number(resident) * KiB, cpuSeconds }];
    });
}

/** A negative `pid` is a process group. A process that has just gone is as good as signalled. */
export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {}
}
