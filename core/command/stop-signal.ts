// How a job's commands are given time to finish after the stop signal.
//
// The signal goes to the job's whole process group, and the job ends when its first process does. So that process, a
// shell, has to outlive the signal until the user's own programs have saved their work. A trap does that, but in dash
// and busybox it has a price: a child inherits the trap for an instant after its fork, and swallows a signal that
// comes then, as in `sleep 100 & kill $!`. So commands that may signal their own children run in a second shell with no
// trap, while the first waits.

/** A shell runs its traps only between commands, so this one waits for the foreground and then the background. */
export const stopTrap = (signal: number): string => `trap 'wait; exit ${128 + signal}' ${signal}`;

/** INT, QUIT, CHLD, CONT, URG and WINCH on Linux. A background child ignores these whatever the shell traps. */
const SIGNALS_A_SHELL_MAY_SURVIVE = [2, 3, 17, 18, 23, 28];

/** An `&` that is no part of `&&` or of a redirection. */
const BACKGROUND = /(?<![&<>|])&(?![&>])/;
const KILL = /\b(p?kill|killall)\b/;
const SETS_EXIT_TRAP = /\btrap\s+('[^']*'|"[^"]*"|[^\s'"]+)(\s+\w+)*?\s+(EXIT|0)\b/i;
const READS_MORE_COMMANDS = /(^|[\n;&|({]|\b(then|else|do))\s*(\.|source|eval)\s/;

/** Whether the shell that runs the commands should itself trap the stop signal. */
export function trapsInOwnShell(shell: string, commands: string[], signal: number): boolean {
  // bash blocks signals while it forks, so it loses none.
  if (/(^|\/)bash$/.test(shell)) return true;
  // Without a trap, the shell would go on to the next command.
  if (SIGNALS_A_SHELL_MAY_SURVIVE.includes(signal)) return true;
  const text = commands.join("\n");
  // Without Berth's trap, dash and busybox would skip the user's EXIT trap on a stop, and lose what that trap saves.
  if (SETS_EXIT_TRAP.test(text)) return true;
  if (BACKGROUND.test(text) && KILL.test(text)) return false;
  // Text that the shell reads later may signal its children too. But a job that sets traps keeps Berth's too.
  return !READS_MORE_COMMANDS.test(text) || /\btrap\b/.test(text);
}

/** Shell functions that read /proc with no program of the image's. See proc_pid_stat(5) for the fields. */
const GROUP_FUNCTIONS = `
read_group() {
  read -r _group < "$1/stat" || return
  _group=\${_group##*) }
  case $_group in Z*) return 1 ;; esac
  _group=\${_group#* * }
  _group=\${_group%% *}
}
group_has_others() {
  read_group /proc/$$; _own=$_group
  for _process in /proc/[0-9]*; do
    case $_process in /proc/$$ | /proc/$PPID) continue ;; esac
    read_group "$_process" && [ "$_group" = "$_own" ] && return
  done
  return 1
}`;

/**
 * The script of the first shell, whose `$0` is the shell and `$1` the commands. If the stop signal ends the second
 * shell, the first waits for the rest of the process group. Its own stderr is closed off, so that it adds no
 * "Terminated" to the log. It survives the signals that a job may send to its own group.
 */
export function waitingShellScript(signal: number): string {
  return `${GROUP_FUNCTIONS}
[ -r /proc/$$/stat ] || exec "$0" -c "${stopTrap(signal)}; $1"
_stopped=
trap : HUP INT QUIT TERM USR1 USR2
trap _stopped=yes ${signal}
exec 3>&2 2>/dev/null
[ -z "$_stopped" ] || exit ${128 + signal}
(exec "$0" -c "$1" 2>&3 3>&-)
_status=$?
[ -n "$_stopped" ] && [ "$_status" = ${128 + signal} ] || exit "$_status"
while group_has_others; do sleep 0.05 || sleep 1; done
exit "$_status"`;
}
