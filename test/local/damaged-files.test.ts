import { spawnSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { ClassicLevel } from "classic-level";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";

function user(env) {
  const berth = new Berth(env);
  onTestFinished(() => berth.stop());
  return berth;
}

const isRunning = (pid) =>
  /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim());
const fileIn = (folder, pattern) =>
  join(
    folder,
    readdirSync(folder).find((name) => pattern.test(name)),
  );

async function stopAndWait(berth) {
  const { pid } = berth.endpoint;
  await berth.stop();
  await until(() => !isRunning(pid));
}

it.each([
  ["truncated", truncateSync],
  ["deleted", rmSync],
  ["given another token", (path) => writeFileSync(path, readFileSync(path, "utf8").replace('"token":"', "$&x"))],
])("writes local.json again when it is %s, so that commands and local stop work", async (_, damage) => {
  const berth = await user().start();
  const path = join(berth.home, "local.json");
  const before = berth.endpoint;

  damage(path);
  expect(await berth.cli("--json", "ps")).toMatchObject({ code: 0, stdout: "[]\n" });
  expect([berth.endpoint, statSync(path).mode & 0o777]).toEqual([before, 0o600]);

  damage(path);
  expect(await berth.json("local", "stop")).toMatchObject({ stopped: true });
  await until(() => !isRunning(before.pid));
  expect(existsSync(path)).toBe(false);
});

it("stops a control plane that has lost both local.json and its shim's pid file", async () => {
  const berth = await user().start();
  const { pid } = berth.endpoint;
  // While it is paused it cannot write the file, so the command has only the lock to go by.
  process.kill(pid, "SIGSTOP");
  for (const name of ["local.json", "shim/shim.json"]) rmSync(join(berth.home, name));
  const stopping = berth.spawn(["--json", "local", "stop"]);
  const log = () => readFileSync(join(berth.home, "local.log"), "utf8");
  await until(() => stopping.output().stdout || log().includes("already running")).finally(() =>
    process.kill(pid, "SIGCONT"),
  );
  expect(JSON.parse((await stopping.done).stdout)).toMatchObject({ stopped: true });
});

it("leaves alone the local.json of a new home, after its own was deleted", async () => {
  const berth = await user().start();
  const old = berth.endpoint;
  rmSync(berth.home, { recursive: true });
  const fresh = (await berth.start()).endpoint;
  process.kill(old.pid, "SIGTERM");
  await until(() => !isRunning(old.pid));

  expect(fresh.pid).not.toBe(old.pid);
  expect(berth.endpoint).toEqual(fresh);
  expect(readFileSync(join(berth.home, "local.log"), "utf8")).not.toContain("written again");
});

it.each([
  ["CURRENT is truncated", /^CURRENT$/, truncateSync],
  ["CURRENT is deleted", /^CURRENT$/, rmSync],
  ["MANIFEST is truncated", /^MANIFEST/, truncateSync],
  ["MANIFEST is deleted", /^MANIFEST/, rmSync],
  ["file of records is truncated", /\.ldb$/, truncateSync],
])("names the database and says what to do when its %s, and keeps its files", async (_, name, damage) => {
  const berth = user();
  // The second start moves the first one's records to an .ldb file.
  await stopAndWait(await berth.start());
  await stopAndWait(await berth.start());
  const database = join(berth.home, "database");
  const records = fileIn(database, /\.ldb$/);
  damage(fileIn(database, name));

  const { code, stderr } = await berth.cli("ps");
  expect(code).toBe(125);
  expect(stderr).toContain(`berth: Local mode did not start: The database in ${database} is damaged (`);
  expect(stderr).toContain(`mv ${database} ${database}.damaged`);
  expect(existsSync(records)).toBe(true);
});

it("says the same of a truncated file of records that only a later read comes upon", async () => {
  const berth = user();
  await stopAndWait(await berth.start());
  const folder = join(berth.home, "database");
  const database = new ClassicLevel(folder);
  await database.compactRange("", "~");
  const records = fileIn(folder, /\.ldb$/);
  // The first key is now in a sound file of its own.
  await database.put(" ", "");
  await database.put("  ", "");
  await database.compactRange(" ", "  ");
  await database.close();
  truncateSync(records);

  const { code, stderr } = await berth.cli("ps");
  expect(code).toBe(125);
  expect(stderr).toContain(`berth: Local mode did not start: The database in ${folder} is damaged (`);
});

it("does not call a database damaged when it cannot be opened for another reason", async () => {
  const berth = user();
  mkdirSync(join(berth.home, "database/LOCK"), { recursive: true });
  expect((await berth.cli("ps")).stderr).toContain(`The database in ${berth.home}/database cannot be opened (`);
});

it.each([[["ps"]], [["local", "stop"]]])(
  "names a running job that the database has lost, once, to the user of %j and in the log",
  async (command) => {
    const berth = user();
    const id = (await berth.cli("run", "-d", "--", "echo $$; exec sleep 60")).stdout.trim();
    await berth.printed(id, "\n");
    const jobPid = (await berth.stdout(id)).trim();
    const crash = async () => {
      const { pid } = berth.endpoint;
      process.kill(pid, "SIGKILL");
      await until(() => !isRunning(pid));
    };
    await crash();
    expect(await berth.cli("ps")).toMatchObject({ code: 0, stderr: "" });
    await crash();
    rmSync(join(berth.home, "database"), { recursive: true });

    expect(await berth.cli(...command)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining(`berth: The job ${id} was still running on the host local, but the database`),
    });
    expect(readFileSync(join(berth.home, "local.log"), "utf8")).toMatch(new RegExp(`the database has lost.*${id}`));
    await until(() => !isRunning(jobPid));
    expect((await berth.cli("ps")).stderr).toBe("");
  },
);

it("starts with its records when the lock's files are damaged", async () => {
  const berth = user();
  const { job } = await berth.run({ commands: "true" });
  await stopAndWait(berth);
  truncateSync(fileIn(join(berth.home, "lock"), /^MANIFEST/));
  expect(await berth.json("ps", "-a")).toEqual([job]);
});

it("says what to do about a truncated target.json, and that works", async () => {
  const berth = user();
  berth.file("", "home/target.json");
  expect(await berth.cli("ps")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${berth.home}/target.json cannot be read. Choose again with: berth use`),
  });
  await berth.cli("use", "local");
  expect(await berth.json("ps")).toEqual([]);
});
