// Runs the host's own programs, any of which may be missing, fail or hang.
import { type ExecFileException, execFile } from "node:child_process";
import { promisify } from "node:util";
import { settlesWithin, systemClock } from "../../core/clock.ts";
import { formatDuration, SECOND } from "../../core/units.ts";

export interface ProgramResult {
  stdout: string;
  /** How the program failed, if it did. It is a clause that starts with the program's name. */
  failure?: string;
}

const ANSWER_MS = 10 * SECOND;
const QUOTED_LENGTH = 200;

/** No signal ends a process that is stuck in a driver. Such a program is not started again until that process has ended. */
const stuckPrograms = new Set<string>();

/** Gives no result if the host does not have the program. */
export async function runProgram(program: string, ...args: string[]): Promise<ProgramResult | undefined> {
  const noAnswer = { stdout: "", failure: `${program} did not answer within ${formatDuration(ANSWER_MS)}` };
  if (stuckPrograms.has(program)) return noAnswer;
  const running = promisify(execFile)(program, args);
  const result = running.then(
    ({ stdout }) => ({ stdout }),
    (error) => resultOfFailure(program, error),
  );
  if (await settlesWithin(systemClock, ANSWER_MS, result)) return result;
  stuckPrograms.add(program);
  void result.then(() => stuckPrograms.delete(program));
  running.child.kill();
  return noAnswer;
}

function resultOfFailure(program: string, error: ExecFileException): ProgramResult | undefined {
  const { code, signal, stdout = "", stderr = "" } = error;
  // If the PATH has a folder that this user may not search, a missing program gives EACCES.
  if (code === "ENOENT" || code === "EACCES") return undefined;
  const [complaint] = (stderr.trim() || stdout.trim()).slice(0, QUOTED_LENGTH).split(/\r?\n/);
  return { stdout, failure: `${program} failed with ${complaint ? `"${complaint}"` : (signal ?? `code ${code}`)}` };
}

/** What one of the host's programs prints, or nothing where it is missing or fails. */
export async function outputOf(program: string, ...args: string[]): Promise<string | undefined> {
  const result = await runProgram(program, ...args);
  return result?.failure ? undefined : result?.stdout;
}
