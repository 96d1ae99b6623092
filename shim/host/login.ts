// Keeps the shim alive after the login that started it has ended.
//
// With `KillUserProcesses=yes`, systemd-logind kills every process of a login at its end, detached or not. The way out
// is the user's own systemd, which outlives the logins once the user "lingers". So the shim moves itself there.
import { existsSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { Clock } from "../../core/clock.ts";
import type { HostWarning } from "../../core/protocol/protocol.ts";
import { readIfThere } from "./files.ts";
import { outputOf } from "./programs.ts";
import type { StateFolder } from "./state-folder.ts";

/** systemd answers the request for a move before it has made the move. */
const MOVE_WAIT = { tries: 100, ms: 50 };

/** This file says that it was the shim that made the user linger, so that the shim undoes that when it leaves. */
const lingerMark = (folder: StateFolder) => join(folder.path, "linger.json");

const isLingering = () => existsSync(join("/var/lib/systemd/linger", userInfo().username));

const isInLogin = () => /\/session-[^/\n]+\.scope$/m.test(readIfThere("/proc/self/cgroup") ?? "");

/** Gives a warning if the shim will die with its login. It changes the user's settings only if it `mayLinger`. */
export async function outliveLogin(
  folder: StateFolder,
  clock: Clock,
  mayLinger: boolean,
): Promise<HostWarning | undefined> {
  if (!isInLogin()) return undefined;
  const settings = await logindSettings();
  if (!settings) return undefined;
  const { username } = userInfo();
  if (!killsAtLogout(settings, username)) return undefined;

  const lingers = isLingering() || (mayLinger && (await startToLinger(folder)));
  if (lingers && (await moveToUserSystemd(clock))) return undefined;
  return {
    message:
      `systemd-logind kills the processes of ${username} when a login ends, and Berth's shim is one of them. ` +
      "Containers keep running without the shim, but until it is back, nothing stops them at their max_duration or their disk limit.",
    hint: lingers
      ? `Install the user's session bus on the host (dbus-user-session on Debian), or add ${username} to KillExcludeUsers in /etc/systemd/logind.conf.`
      : `Run this on the host as root: loginctl enable-linger ${username}`,
  };
}

export async function stopLingering(folder: StateFolder): Promise<void> {
  if (!existsSync(lingerMark(folder))) return;
  await outputOf("loginctl", "--no-ask-password", "disable-linger");
  rmSync(lingerMark(folder));
}

/** `settings` is what busctl prints for the three properties, a line each: `b true`, `as 0`, `as 1 "root"`. */
export function killsAtLogout(settings: string, username: string): boolean {
  const [killsAll, only = "", excluded = ""] = settings.split("\n");
  const isEmpty = (list: string) => list === "as 0";
  const names = (list: string) => list.includes(`"${username}"`);
  if (names(excluded) || (isEmpty(excluded) && username === "root")) return false;
  return isEmpty(only) ? killsAll === "b true" : names(only);
}

function logindSettings(): Promise<string | undefined> {
  const logind = ["org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"];
  return outputOf("busctl", "get-property", ...logind, "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers");
}

/** Most hosts let a user ask for this without root. */
export async function startToLinger(folder: StateFolder): Promise<boolean> {
  // The mark is written first, since nobody would undo lingering that has none. A full disk must not stop the shim.
  await folder.save(lingerMark(folder), { format: 1 }).catch(console.error);
  // A slow logind may do as it was asked, although the call has timed out.
  const lingers = (await outputOf("loginctl", "--no-ask-password", "enable-linger")) !== undefined || isLingering();
  if (!lingers) rmSync(lingerMark(folder), { force: true });
  return lingers;
}

/** This is the call that `systemd-run --user --scope` makes, but for a process that is running already. */
async function moveToUserSystemd(clock: Clock): Promise<boolean> {
  const systemd = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"];
  const scope = [`berth-shim-${process.pid}.scope`, "fail"];
  const properties = ["2", "PIDs", "au", "1", String(process.pid), "CollectMode", "s", "inactive-or-failed"];
  const call = ["StartTransientUnit", "ssa(sv)a(sa(sv))", ...scope, ...properties, "0"];
  if ((await outputOf("busctl", "--user", "call", ...systemd, ...call)) === undefined) return false;
  for (let tries = 0; tries < MOVE_WAIT.tries && isInLogin(); tries++) await clock.sleep(MOVE_WAIT.ms);
  return !isInLogin();
}
