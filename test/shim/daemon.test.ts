import { rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Daemon } from "../../shim/runtimes/docker/daemon.ts";
import { scratchFolder } from "../support/scratch.ts";

/** A folder such as /run, whose files are written at given seconds. */
function runFolder(times) {
  const folder = scratchFolder("run");
  const write = (name, seconds) => {
    writeFileSync(join(folder, name), "");
    utimesSync(join(folder, name), seconds, seconds);
  };
  for (const [name, seconds] of Object.entries(times)) write(name, seconds);
  return { folder, write, daemon: new Daemon({ socketPath: join(folder, "docker.sock") }) };
}

it("sees a restart by the pid file, where systemd keeps the socket, and also after the clock was set back", () => {
  const { folder, write, daemon } = runFolder({ "docker.sock": 900, "docker.pid": 901 });
  rmSync(join(folder, "docker.pid"));
  write("other.pid", 950);
  expect(daemon.isReplaced()).toBe(false);
  write("docker.pid", 200);
  expect(daemon.isReplaced()).toBe(true);
});

it("says when the engine started only if that was between a container's start and now", () => {
  const { daemon } = runFolder({ "docker.sock": 100, "docker.pid": 500 });
  expect(daemon.startedAfter(400_000, 600_000)).toBe(500_000);
  expect(daemon.startedAfter(550_000, 600_000)).toBeUndefined();
  expect(daemon.startedAfter(200_000, 300_000)).toBeUndefined();
});
