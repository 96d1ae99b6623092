import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { killsAtLogout, startToLinger, stopLingering } from "../../shim/host/login.ts";
import { StateFolder } from "../../shim/host/state-folder.ts";
import { scratchFolder, until } from "../support/scratch.ts";

// biome-ignore format: a table
it.each([
  ["ops", "b false", "as 0", "as 0", false],
  ["ops", "b true", "as 0", "as 0", true],
  ["root", "b true", "as 0", "as 0", false],
  ["root", "b true", "as 0", 'as 1 "ops"', true],
  ["ops", "b true", "as 0", 'as 2 "root" "ops"', false],
  ["ops", "b true", "as 0", 'as 1 "devops"', true],
  ["ops", "b false", 'as 1 "ops"', "as 0", true],
  ["ops", "b true", 'as 1 "devops"', "as 0", false],
])("knows whether logind kills the processes of %s with KillUserProcesses %s, KillOnlyUsers %s and KillExcludeUsers %s", (user, all, only, excluded, kills) => {
  expect(killsAtLogout(`${all}\n${only}\n${excluded}\n`, user)).toBe(kills);
});

/** A host whose `loginctl` runs `onEnable` when it is asked to let the user linger. A file says whether they do. */
function hostWithLoginctl(onEnable) {
  const path = scratchFolder("login");
  const script = `#!/bin/sh\ncd ${path}\nif [ "$2" = disable-linger ]; then rm lingering; else ${onEnable}; fi\n`;
  writeFileSync(join(path, "loginctl"), script, { mode: 0o755 });
  vi.stubEnv("PATH", `${path}:${process.env.PATH}`);
  onTestFinished(() => vi.unstubAllEnvs());
  return { folder: new StateFolder(path), lingering: join(path, "lingering") };
}

it("ends the lingering that an earlier shim began, though that shim never heard that it had", async () => {
  const { folder, lingering } = hostWithLoginctl("touch lingering; while [ -f lingering ]; do sleep 0.05; done");
  void startToLinger(folder);
  await until(() => existsSync(lingering));
  await stopLingering(folder);
  expect(existsSync(lingering)).toBe(false);
});

it("leaves alone the lingering that root began after the shim had been refused it", async () => {
  const { folder, lingering } = hostWithLoginctl("exit 1");
  expect(await startToLinger(folder)).toBe(false);
  writeFileSync(lingering, "");
  await stopLingering(folder);
  expect(existsSync(lingering)).toBe(true);
});
