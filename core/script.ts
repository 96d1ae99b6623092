// Turns a job's `commands` into the one script that its shell runs.

import { quote } from "shlex";
import { SIGTERM } from "./signals.ts";

/**
 * Each command goes through `eval`, so that a trailing comment, `&` or open quote cannot swallow the next one.
 *
 * The stop signal is sent to the whole process group. The trap keeps this shell alive until the user's own process
 * has finished with the signal, since a shell runs its traps only between commands.
 */
export function commandScript(commands: string[], stopSignal = SIGTERM): string {
  return [`trap 'wait; exit ${128 + stopSignal}' ${stopSignal}`, ...commands.map(runOrExit)].join("\n");
}

const EXIT_ON_FAILURE = '_status=$?; [ "$_status" = 0 ] || exit "$_status"';

function runOrExit(command: string): string {
  const run = `eval ${quote(command)}; ${EXIT_ON_FAILURE}`;
  if (!command.trim().includes("\n")) return run;
  // A block of lines stops at its first failure too, without changing the options for later commands.
  return `_options=$-; set -e; ${run}; case $_options in *e*) ;; *) set +e ;; esac`;
}

interface Commands {
  commands: string[];
  entrypoint?: string[];
  shell?: string;
}

/** What to execute, or nothing where the image's own entrypoint is to run. */
export function argvOf(job: Commands, defaultShell: string, stopSignal = SIGTERM): string[] | undefined {
  if (job.entrypoint) return [...job.entrypoint, ...job.commands];
  if (job.commands.length === 0) return undefined;
  return [job.shell ?? defaultShell, "-c", commandScript(job.commands, stopSignal)];
}
