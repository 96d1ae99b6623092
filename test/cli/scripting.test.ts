// What a script needs of the CLI: signals, one JSON value, and commands that are safe to repeat.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { Client } from "../../cli/index.ts";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";
import { idsOf, smallJobs } from "../support/small-jobs.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

const { submit, runToEnd } = smallJobs(berth);

it.each([
  [[], "running"],
  [["--stop-on-signal"], "stopped"],
])("SIGTERM ends run %j as Ctrl-C does, with one JSON value, and leaves the job %s", async (flags, state) => {
  const run = berth.spawn(["--json", "run", "--cpu", "0.1", ...flags, "--", "echo up; sleep 600"]);
  await until(() => run.output().stderr.includes("up\n"));
  run.child.kill("SIGTERM");
  const { code, stdout } = await run.done;
  const { id } = JSON.parse(stdout);
  await berth.when(id, (job) => job.state === state);
  expect(code).toBe(130);
  await berth.cli("stop", id);
});

/** Has the CLI signal itself as it reports its second submission, so that Node has yet to deliver the signal when those end. */
const SIGNAL_AT_SECOND_SUBMISSION = `
  const write = process.stderr.write.bind(process.stderr);
  let submissions = 0;
  process.stderr.write = (text, ...rest) => {
    if (String(text).includes("Submitted") && ++submissions === 2) process.kill(process.pid, "SIGTERM");
    return write(text, ...rest);
  };`;

it.each([
  [[], "running", "2 jobs have not ended, and will keep running."],
  [["--stop-on-signal"], "stopped", "Stopping the jobs."],
])("SIGTERM ends rerun %j of several jobs, and leaves them %s", async (flags, state, message) => {
  const gate = join(berth.folder, `gate-${state}`);
  const command = `if [ -e ${gate} ]; then sleep 600; fi`;
  const old = await Promise.all([runToEnd(command), runToEnd(command)]);
  writeFileSync(gate, "");
  const env = { NODE_OPTIONS: `--require ./${berth.file(SIGNAL_AT_SECOND_SUBMISSION, "signal.cjs")}` };
  const { code, stdout, stderr } = await berth.spawn(["--json", "rerun", ...old, ...flags], env).done;
  const ids = idsOf(JSON.parse(stdout));
  expect([code, ids.length, stderr]).toEqual([130, 2, expect.stringContaining(message)]);
  for (const id of ids) await berth.when(id, (job) => job.state === state);
  await berth.cli("stop", ...ids);
});

it("SIGTERM ends rerun --detach while nobody takes its output", async () => {
  const env = { LARGE: "x".repeat(30_000) };
  const old = await Promise.all(Array.from({ length: 16 }, () => runToEnd("true", { env })));
  const { child } = berth.spawn(["--json", "rerun", "--detach", ...old]);
  await once(child.stdout, "data");
  child.stdout.pause();
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([130, null]);
  child.stdout.destroy();
});

it("a command that leaves a job which is being stopped does not say that the job keeps running", async () => {
  const gate = join(berth.folder, "gate-of-stop");
  const id = await submit(`trap '' TERM; echo up; until [ -e ${gate} ]; do sleep 0.05; done`, {
    stop_duration: "5m",
  });
  await until(async () => (await berth.cli("logs", id)).stdout === "up\n");
  await berth.request(`/v1/jobs/${id}/stop`, { method: "POST" });

  const attach = berth.spawn(["attach", id]);
  await until(() => attach.output().stdout === "up\n");
  attach.child.kill("SIGINT");
  expect((await attach.done).stderr).toContain("Detached. The job is being stopped");
  expect((await berth.cli("wait", id, "--timeout", "1s")).stderr).toContain("1 s. 1 job is still being stopped.");
  writeFileSync(gate, "");
  await berth.final(id);
});

it("a stop by name stops one job, though its answer is lost and the request is sent again", async () => {
  const [older, newer] = [await submit("sleep 600", { name: "twin" }), await submit("sleep 600", { name: "twin" })];
  await runToEnd("true", { name: "twin" });
  let isLost = true;
  const client = new Client(async (path, request) => {
    const answer = await berth.request(path, request);
    if (request.method !== "POST" || !isLost) return answer;
    isLost = false;
    await berth.final(newer);
    throw new Error("The connection was reset.");
  });
  expect([(await client.stop("twin")).id, (await client.job(older)).stopRequestedAt]).toEqual([newer, null]);
  await berth.cli("stop", older);
});

it("logs --json prints one JSON value when it fails part of the way through", async () => {
  const id = await submit("echo up; sleep 600");
  // This server passes requests on to local mode, until it begins to refuse them.
  let isRefusing = false;
  const server = createServer(async ({ url, headers }, response) => {
    if (isRefusing) return response.writeHead(403).end(JSON.stringify({ detail: "Your access has ended." }));
    const answer = await berth.request(url, { headers: { accept: headers.accept ?? "*/*" } });
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(Buffer.from(await answer.arrayBuffer()));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close());
  await once(server, "listening");
  const remote = new Berth();
  remote.file({ ...berth.endpoint, url: `http://127.0.0.1:${server.address().port}` }, "home/local.json");

  const logs = remote.spawn(["--json", "logs", "-f", id]);
  await until(() => logs.output().stdout.includes("stdout"));
  isRefusing = true;
  const { code, stdout } = await logs.done;
  expect([code, JSON.parse(stdout)]).toEqual([
    2,
    [{ stream: "stdout", data: btoa("up\n") }, { error: "Your access has ended." }],
  ]);
  await berth.cli("stop", id);
});

it("each reads a list under ~, as files does", async () => {
  berth.file("a\nb\nc\n", "elsewhere/list.txt");
  const job = berth.file({ each: "~/list.txt", commands: "true" });
  const { stdout } = await berth.spawn(["--json", "check", job], { HOME: join(berth.folder, "elsewhere") }).done;
  expect(JSON.parse(stdout)).toMatchObject({ array: { count: 3 } });
});

it("a key, in any letters, makes one job, says so the second time, and makes a new one after rm", async () => {
  const run = () => berth.cli("run", "-d", "--idempotency-key", "clé-鍵", "--", "true");
  const [first, second] = [await run(), await run()];
  expect([first.stderr, second]).toMatchObject([
    "",
    { stdout: first.stdout, stderr: expect.stringContaining("the earlier job") },
  ]);
  await berth.final(first.stdout.trim());
  await berth.cli("rm", first.stdout.trim());
  const third = await run();
  expect([third.stdout === first.stdout, (await berth.final(third.stdout.trim())).state]).toEqual([false, "succeeded"]);
});

it("run --quiet prints only the job's output", async () => {
  expect(await berth.cli("run", "--quiet", "--", "echo hi")).toMatchObject({ code: 0, stdout: "hi\n", stderr: "" });
});

it("what check --as-file prints runs from another folder, and holds no password", async () => {
  berth.file("007\n", "project/list.txt");
  const job = {
    each: "list.txt",
    files: ["list.txt"],
    registry_auth: { username: "u", password: "hunter2" },
    commands: "grep $BERTH_ITEM list.txt",
  };
  const { stdout } = await berth.cli("check", berth.file(job, "project/job.yml"), "--as-file", "--memory", "48MB");
  expect(stdout).not.toContain("hunter2");
  const run = await berth.spawn(["--json", "run", berth.file(stdout)], { REGISTRY_PASSWORD: "x" }).done;
  expect(JSON.parse(run.stdout)).toMatchObject({ name: "job", state: "succeeded", children: { total: 1 } });
});

it("a build leaves the package's types alone", () => {
  mkdirSync("dist/types", { recursive: true });
  writeFileSync("dist/types/kept.d.ts", "");
  execFileSync(process.execPath, ["scripts/build.js"]);
  expect(existsSync("dist/types/kept.d.ts")).toBe(true);
  rmSync("dist/types/kept.d.ts");
});
