// `shim connect`: joins this command's input and output to the shim, which it starts if need be. It is what the
// control plane runs, as a child process on the local host and over an SSH exec channel on any other.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, statSync, truncateSync, writeFile } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { HEARD_FILE } from "../../core/capacity/user-data.ts";
import { settlesWithin, systemClock } from "../../core/clock.ts";
import { formatDuration, MiB, SECOND } from "../../core/units.ts";
import { readIfThere } from "../host/files.ts";
import { timing } from "../timing.ts";
import { dialShim, endShim } from "./socket.ts";
import { stampOf } from "./stamp.ts";

const LOG = "shim.log";
/** A host that is swapping can take most of this. It is less than the control plane waits for the greeting. */
const START_MS = 25 * SECOND;

export async function connectToShim(script: string, serveArgs: string[]): Promise<void> {
  const socket = (await currentShim(stampOf(script, process.env))) ?? (await startShim([script, ...serveArgs]));
  // An empty file, so that a full disk cannot keep it from being touched.
  writeFile(HEARD_FILE, "", () => {});
  process.stdin.pipe(socket).pipe(process.stdout);
  process.stdout.on("error", () => socket.destroy());
  socket.on("error", () => {}).on("close", () => process.stdin.destroy());
}

/** A shim that is stuck, or runs other code or settings, is ended. Its jobs do not depend on it. */
async function currentShim(stamp: string): Promise<Socket | undefined> {
  const socket = await dialShim();
  if (!socket) return undefined;
  await settlesWithin(systemClock, timing.stuckShimMs.greeting, once(socket, "readable"));
  const opening: Buffer | null = socket.read();
  if (opening?.toString().startsWith(stamp)) {
    socket.unshift(opening);
    return socket;
  }
  await endShim(socket);
  return undefined;
}

async function startShim(args: string[]): Promise<Socket> {
  const log = openSync(LOG, "a", 0o600);
  if (statSync(LOG).size > 4 * MiB) truncateSync(LOG);
  // A small young generation keeps an idle shim's memory down.
  const shim = spawn(process.execPath, ["--max-semi-space-size=2", ...args], {
    detached: true,
    stdio: ["ignore", log, log],
  });
  shim.unref();
  for (const deadline = Date.now() + START_MS; Date.now() < deadline && !shim.exitCode; await sleep(10)) {
    const socket = await dialShim();
    if (socket) return socket;
  }
  if (!shim.exitCode)
    throw new Error(`the shim did not start within ${formatDuration(START_MS)}: is the host overloaded?`);
  throw new Error(`the shim did not start: ${readIfThere(LOG)?.trim().split("\n").at(-1)}`);
}
