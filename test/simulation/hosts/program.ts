// What a simulated job's command does, given the room that it has.
import { GiB, SECOND } from "../../../core/units.ts";

export const LINE_BYTES = 100;

/** Lines are numbered from 0, so that a reader can tell one that is missing or repeated. */
export const lineOf = (number) => `${number} `.padEnd(LINE_BYTES - 1, ".").concat("\n");

/** When a line is printed. */
export const timeOfLine = ({ job, startedAt }, number) => startedAt + (number + 1) * job.lineSeconds * SECOND;

/** How many lines a command has printed by `time`. */
export function linesBy({ job, startedAt, exit }, time) {
  return job.lineSeconds ? Math.floor((Math.min(time, exit.at) - startedAt) / (job.lineSeconds * SECOND)) : 0;
}

/** What a command that starts now will do, if nothing ends it sooner: its `exit`, and when the kernel kills a process. */
export function courseOf(job, memoryBytes, now) {
  const end = now + job.seconds * SECOND;
  const fits = job.usesGiB * GiB <= memoryBytes;
  const isKilledByHost = fits && job.meetsFullHost && job.fullHosts++ === 0;
  if (!fits || isKilledByHost) {
    const killedAt = Math.min(now + 2 * SECOND, end);
    // A job that outlives the kill has lost only a child.
    const exit = job.outlivesKill
      ? { by: "itself", at: end, exitCode: 0 }
      : { by: "kernel", at: killedAt, exitCode: 137 };
    return { killedAt, isKilledByHost, exit };
  }
  const fails = job.fillsShm || job.failures++ < job.failingRuns;
  return { exit: { by: "itself", at: end, exitCode: fails ? 3 : 0 } };
}

/** A command makes all its writes one second after its start, or as it exits if that is sooner. */
export const writtenBy = ({ bytesToWrite = 0, startedAt, exit }, time) =>
  exit && time >= Math.min(startedAt + SECOND, exit.at) ? bytesToWrite : 0;
