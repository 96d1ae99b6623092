// What becomes of the jobs that were unfinished in a copy of local mode's files, when that copy is put back later.
import { execFileSync } from "node:child_process";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";

/** The folder is copied while one job runs and another is queued behind it, and is put back after both have ended. */
async function afterRestoring(folderInHome) {
  const berth = await new Berth().start();
  onTestFinished(() => berth.stop());
  const [{ hosts }] = await until(async () => {
    const fleets = await berth.json("fleet", "ls");
    return fleets[0]?.hosts[0]?.capacity && fleets;
  });
  const resources = { cpu: hosts[0].capacity.cpus, memory: "64MB" };
  const running = await berth.submit({ resources, commands: `until [ -f ${berth.folder}/go ]; do sleep 0.05; done` });
  await berth.when(running, ({ state }) => state === "running");
  const queued = await berth.submit({ resources, commands: "true" });

  const [folder, copy] = [join(berth.home, folderInHome), join(berth.folder, "copy")];
  await berth.stop();
  // Node's own `cp` refuses the job's named pipes.
  execFileSync("cp", ["-a", folder, copy]);
  berth.file("", "go");
  expect((await berth.cli("wait", running, queued)).code).toBe(0);
  await until(() => existsSync(join(berth.home, "shim/tombstones", `${queued}-1`)));
  await berth.stop();
  rmSync(folder, { recursive: true });
  renameSync(copy, folder);
  await berth.start();
  return { berth, running, queued };
}

it("runs a job again that was queued in a restored database, though its host has had its first attempt", async () => {
  const { berth, running, queued } = await afterRestoring("database");
  expect((await berth.final(running)).verdict.reason).toBe("host_lost");
  const { attempts } = await berth.final(queued);
  expect(attempts.map(({ verdict }) => verdict.reason)).toEqual(["host_lost", "completed"]);
  expect(attempts[0].verdict.message).toContain("restored from a backup");
});

it("makes up no exit code for a job that was running in a restored home", async () => {
  const { berth, running } = await afterRestoring(".");
  expect((await berth.final(running)).verdict).toMatchObject({ reason: "host_lost", exitCode: null });
});
