// `shim connect`: joins this command's input and output to the shim, which it starts if need be. It is what the
// control plane runs, as a child process on the local host and over an SSH exec channel on any other.
import { spawn } from "node:child_process";
import { openSync, statSync, truncateSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MiB, SECOND } from "../../core/units.ts";
import { readIfThere } from "../host/files.ts";
import { dialShim } from "./socket.ts";

const LOG = "shim.log";
const START_MS = 15 * SECOND;

export async function connectToShim(serveArgs: string[]): Promise<void> {
  const socket = (await dialShim()) ?? (await startShim(serveArgs));
  process.stdin.pipe(socket).pipe(process.stdout);
  process.stdout.on("error", () => socket.destroy());
  socket.on("error", () => {}).on("close", () => process.stdin.destroy());
}

async function startShim(serveArgs: string[]) {
  const log = openSync(LOG, "a", 0o600);
  if (statSync(LOG).size > 4 * MiB) truncateSync(LOG);
  // A small young generation keeps an idle shim's memory down.
  const shim = spawn(process.execPath, ["--max-semi-space-size=2", ...serveArgs], {
    detached: true,
    stdio: ["ignore", log, log],
  });
  shim.unref();
  for (const deadline = Date.now() + START_MS; Date.now() < deadline && !shim.exitCode; await sleep(10)) {
    const socket = await dialShim();
    if (socket) return socket;
  }
  throw new Error(`the shim did not start: ${readIfThere(LOG)?.trim().split("\n").at(-1)}`);
}
