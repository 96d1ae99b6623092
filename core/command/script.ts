// Turns a job's `commands` into the one script that its shell runs.

import { quote } from "shlex";
import { SIGTERM } from "./signals.ts";
import { stopTrap, trapsInOwnShell, waitingShellScript } from "./stop-signal.ts";

/** Each command goes through `eval`, so that a trailing comment, `&` or open quote cannot swallow the next one. */
const commandLines = (commands: string[]): string => commands.map(runOrExit).join("\n");

/** The script for a shell that traps the stop signal itself. No other form of the script is longer. */
export function commandScript(commands: string[], stopSignal = SIGTERM): string {
  return `${stopTrap(stopSignal)}\n${commandLines(commands)}`;
}

const EXIT_ON_FAILURE = '_status=$?; [ "$_status" = 0 ] || exit "$_status"';

function runOrExit(command: string): string {
  const run = `eval ${quote(command)}; ${EXIT_ON_FAILURE}`;
  if (!command.trim().includes("\n")) return run;
  // A block of lines stops at its first failure too, without changing the options for later commands.
  return `_options=$-; set -e; ${run}; case $_options in *e*) ;; *) set +e ;; esac`;
}

export const NO_PYTHON = "berth: could not set up Python";

/** A first command that puts this version of Python first on the PATH, in a virtual environment. */
export function pythonSetup(version: string): string {
  const make = `{ uv venv -q --seed --python ${version} "$_venv" || python${version} -m venv "$_venv"; } >&2`;
  const quietly = `_said=$( (${make}) 2>&1) || { printf '%s\\n' "$_said" "${NO_PYTHON} ${version}" >&2; exit 125; }`;
  return `_venv=\${TMPDIR:-/tmp}/berth-python; ${quietly}; . "$_venv/bin/activate"`;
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
  const shell = job.shell ?? defaultShell;
  return trapsInOwnShell(shell, job.commands, stopSignal)
    ? [shell, "-c", commandScript(job.commands, stopSignal)]
    : [shell, "-c", waitingShellScript(stopSignal), shell, commandLines(job.commands)];
}
