import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { scratchFolder, until } from "../support/scratch.ts";

function user(env) {
  const berth = new Berth(env);
  onTestFinished(() => berth.stop());
  return berth;
}

const stateOf = (pid) => spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
const isRunning = (pid) => /^[^Z]/.test(stateOf(pid));

it("gives commands that start together one control plane", async () => {
  const berth = user();
  const results = await Promise.all([1, 2, 3, 4].map((n) => berth.cli("run", "--cpu", "0.1", "--", `echo ${n}`)));

  expect(results.map(({ code, stdout }) => [code, stdout])).toEqual([1, 2, 3, 4].map((n) => [0, `${n}\n`]));
  expect(await berth.json("ps", "-a")).toHaveLength(4);
  expect((await berth.cli("local", "start")).stderr).toContain("already running");
  expect(readdirSync(join(berth.home, "shim")).filter((name) => name.endsWith(".sock"))).toEqual(["shim-1.sock"]);
});

it("listens on loopback, behind a token that only its user can read", async () => {
  const berth = await user().start();
  expect(berth.endpoint.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(statSync(join(berth.home, "local.json")).mode & 0o777).toBe(0o600);
  for (const headers of [{}, { authorization: "Bearer wrong" }]) {
    const answer = await fetch(`${berth.endpoint.url}/v1/jobs`, {
      method: "POST",
      headers,
      body: '{"commands":"true"}',
    });
    expect([answer.status, answer.headers.get("content-type")]).toEqual([401, "application/problem+json"]);
  }
  expect(await berth.json("ps", "-a")).toEqual([]);
});

it("stops with its shim, and has its jobs and logs when it starts again, in a home with a long and odd name", async () => {
  const berth = user({ BERTH_HOME: join(scratchFolder("home"), "é b'c ".repeat(25)) });
  const { job } = await berth.run({ commands: "echo kept" });
  const pids = [berth.endpoint.pid, berth.shimPid];

  await berth.stop();
  await until(() => !pids.some(isRunning));
  expect(await berth.json("ps", "-a")).toEqual([job]);
  expect((await berth.cli("logs", job.id)).stdout).toBe("kept\n");
});

it("carries a job, and the command that follows it, through kill -9 of the control plane", async () => {
  const berth = user();
  const go = join(berth.folder, "go");
  const running = berth.spawn([
    "run",
    "--",
    `echo before; until [ -e ${go} ]; do sleep 0.05; done; echo after; exit 7`,
  ]);
  await until(() => running.output().stdout);
  process.kill(berth.endpoint.pid, "SIGKILL");
  berth.file("", "go");
  expect(await running.done).toMatchObject({ code: 7, stdout: "before\nafter\n" });
});

it("holds a job still while no shim is there to keep its memory limit", async () => {
  const berth = user({ BERTH_CGROUPS: "off" });
  const id = (await berth.cli("run", "-d", "--", "echo $$; sleep 3")).stdout.trim();
  await berth.printed(id, "\n");
  const pid = (await berth.stdout(id)).trim();
  await berth.stop();
  expect(stateOf(pid)).toMatch(/^T/);
  expect((await berth.cli("wait", id)).code).toBe(0);
});

it("leaves by itself once it has had no unfinished job for a while", async () => {
  const berth = user({ BERTH_IDLE_SECONDS: "1" });
  await berth.cli("run", "--detach", "--", `sleep 3; touch ${berth.folder}/done`);
  const pids = [berth.endpoint.pid, berth.shimPid];
  await until(() => !pids.some(isRunning));
  expect([existsSync(join(berth.folder, "done")), existsSync(join(berth.home, "local.json"))]).toEqual([true, false]);
});

it("runs in the foreground until Ctrl-C", async () => {
  const berth = user();
  const foreground = berth.spawn(["local", "start"]);
  await until(() => foreground.output().stdout);
  expect((await berth.cli("run", "--", "true")).code).toBe(0);
  expect(berth.endpoint.pid).toBe(foreground.child.pid);
  foreground.child.kill("SIGINT");
  expect((await foreground.done).code).toBe(0);
});
