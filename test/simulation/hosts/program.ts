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

/** How the command ends if nothing ends it sooner. `earlierRuns` counts the job's other commands that have started. */
export function naturalExit(job, memoryBytes, earlierRuns, now) {
  if (job.usesGiB * GiB > memoryBytes) return { by: "kernel", at: now + (job.seconds * SECOND) / 2, exitCode: 137 };
  const fails = job.fillsShm || earlierRuns < job.failingRuns;
  return { by: "itself", at: now + job.seconds * SECOND, exitCode: fails ? 3 : 0 };
}
