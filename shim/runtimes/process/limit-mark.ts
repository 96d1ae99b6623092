// Marks a job's processes in a way that survives `setsid` and `env -i`, and needs neither root nor a cgroup.
//
// Every process inherits its parent's resource limits, and anybody can read them in /proc. Linux does not enforce the
// limit on the resident set, so the job's is set to a number of its own, far above any machine's memory.
import { createHash } from "node:crypto";
import { KiB } from "../../../core/units.ts";
import { counter, readIfThere } from "../../host/files.ts";

/** In KiB, as `ulimit -m` takes it. It is from 1 to 2 PiB. */
export const limitMarkOf = (attemptId: string): number =>
  2 ** 40 + createHash("sha256").update(attemptId).digest().readUIntBE(0, 5);

/** A line of shell that sets the mark. Other systems do enforce this limit, and have no /proc to show it. */
export const setLimitMark = (attemptId: string): string =>
  `[ ! -r /proc/self/limits ] || ulimit -S -m ${limitMarkOf(attemptId)} 2>/dev/null`;

export const hasLimitMark = (pid: number, mark: number): boolean =>
  counter(readIfThere(`/proc/${pid}/limits`), "Max resident set") === mark * KiB;
