// moto, which nobody here wrote. `.ci/run` installs it. Its instances have real-looking addresses: never dial them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, it } from "vitest";
import { describeInBed } from "./in-bed.ts";
import { scratchFolder, until } from "./scratch.ts";
import { freePort } from "./ssh-host.ts";

export const PYTHON = join(process.env.BERTH_MOTO ?? "/opt/berth-moto", "bin/python");

export function describeWithMoto(name, suite) {
  if (existsSync(PYTHON)) describeInBed(name, () => describe("against moto", suite));
  else it(name, ({ skip }) => skip("needs moto and cfn-lint: see .ci/run"));
}

export async function startMoto(env = {}) {
  const port = await freePort();
  const logFile = join(scratchFolder("moto"), "log");
  const log = openSync(logFile, "a");
  const server = spawn(PYTHON, [resolve("test/support/moto-server.py")], {
    env: { ...process.env, AWS_PROFILE: undefined, MOTO_PORT: port, ...env },
    stdio: ["ignore", log, log],
  });
  const url = `http://localhost:${port}`;
  await until(() => fetch(`${url}/moto-api/`).catch(() => false), `moto starts: see ${logFile}`);
  return { url, logFile, stop: () => server.kill() && once(server, "exit") };
}
