// The commands that take several jobs or selectors.

import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Client, targetClient } from "../../cli/index.ts";
import { Berth } from "../support/berth.ts";
import { idsOf, smallJobs } from "../support/small-jobs.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

const { submit, runToEnd } = smallJobs(berth);
const listed = async (query) => idsOf((await (await berth.request(`/v1/jobs?${query}`)).json()).jobs);

it("chooses jobs by selectors, and stops, waits for, reruns and removes them", async () => {
  const labels = { batch: "a,b" };
  const good = await runToEnd("true", { labels: { ...labels, kind: "good" } });
  const bad = await runToEnd("exit 3", { labels });
  const [long, other] = [await submit("sleep 600", { labels }), await submit("sleep 600")];
  const inBatch = ["--label", "batch=a,b"];
  expect(idsOf(await berth.json("ps", ...inBatch, "--limit", "2"))).toEqual([long, bad]);
  expect(idsOf(await berth.json("ps", ...inBatch, "--state", "failed", "--state", "succeeded"))).toEqual([bad, good]);
  expect((await berth.cli("stop", "--state", "failed")).stdout).toBe("No unfinished job matches.\n");
  const queries = [
    "label=batch%0Akind=good",
    "reason=exit_nonzero",
    "state=failed,succeeded&since=1h",
    "owner=nobody-here",
    "since=0s",
  ];
  expect(await Promise.all(queries.map(listed))).toEqual([[good], [bad], [bad, good], [], []]);

  const late = await berth.cli("--json", "wait", ...inBatch, "--timeout", "1s");
  expect([late.code, JSON.parse(late.stdout).map(({ verdict }) => verdict?.reason)]).toEqual([
    124,
    [undefined, "exit_nonzero", "completed"],
  ]);
  expect(await berth.cli("stop", ...inBatch)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("would stop 1 job"),
  });
  expect(await berth.cli("stop", "--label", "", "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("label is empty"),
  });
  expect(await berth.cli("rm", good, long)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has not ended"),
  });
  expect(await berth.json("stop", ...inBatch, "--yes")).toMatchObject([{ id: long, state: "stopped" }]);
  expect(await berth.cli("wait", good, bad, long)).toMatchObject({ code: 3 });

  expect(await berth.json("rerun", "--reason", "exit_nonzero")).toMatchObject([{ state: "failed", spec: { labels } }]);
  expect(await berth.json("rm", ...inBatch, "--yes")).toHaveLength(4);
  expect(await listed("all=true")).toEqual([other]);
  await berth.cli("stop", other);
});

it("shows a job's priority in its status, unless that is the default", async () => {
  const statusOf = async (rest) => (await berth.cli("status", await runToEnd("true", rest))).stdout;
  expect(await statusOf({ priority: 7 })).toMatch(/^Priority +7$/m);
  expect(await statusOf({})).not.toContain("Priority");
});

it("chooses every job of one name, page by page, and leaves those of other names", async () => {
  const [first, other, second] = [
    await runToEnd("true", { name: "twin" }),
    await runToEnd("true", { name: "twins" }),
    await runToEnd("true", { name: "twin" }),
  ];
  const { jobs, next } = await (await berth.request("/v1/jobs?name=twin&limit=1")).json();
  expect([idsOf(jobs), await listed(`name=twin&cursor=${next}`)]).toEqual([[second], [first]]);
  expect(await berth.json("rerun", other, "--name", "twin")).toMatchObject({ name: "twin" });
  expect(await berth.json("rm", "--name", "twin", "--yes")).toHaveLength(3);
  expect(idsOf(await berth.json("ps", "--name", "twins"))).toEqual([other]);
});

it("acts on no selector that its control plane has ignored", async () => {
  const ofOldRelease = new Client(async () => Response.json({ jobs: [{ id: "another" }], next: null }));
  await expect(ofOldRelease.jobPage({ label: "batch=7" })).rejects.toThrow("too old to know selectors");
});

it("does not call a job deleted when its control plane has no route to remove it", async () => {
  const id = await runToEnd("true", { name: "stays" });
  const ofOldRelease = new Client((path, request) => berth.request(path.replace(/remove$/, "unknown"), request));
  await expect(ofOldRelease.remove(id)).rejects.toMatchObject({
    status: 404,
    message: expect.stringMatching(/^There is no route .* berth local stop$/),
  });
});

it.each([
  ["0.1.0, which names no release", { release: undefined }, "runs Berth 0.1.0"],
  ["an older release", { release: "0.1.12" }, "runs Berth 0.1.12"],
  ["this release", {}, undefined],
  ["a newer release", { release: "0.100.0" }, undefined],
])("suggests an upgrade only if the control plane that refuses a file is older: %s", async (_, fields, said) => {
  const client = new Client(async (path, request) => {
    const answer = await berth.request(path, request);
    return Response.json({ ...(await answer.json()), ...fields }, { status: answer.status });
  });
  const { message } = await client.submit({ commands: "true", quantum: 1 }).catch((error) => error);
  expect(message).toMatch(/^quantum: unknown key/);
  expect(/runs Berth [\d.]+/.exec(message)?.[0]).toBe(said);
});

it.each(["", ".", ".."])("does not blame the control plane for %j as a job's name", async (name) => {
  for (const command of ["status", "logs", "stop", "rm"]) {
    const { code, stderr } = await berth.cli(command, name);
    expect([command, code, stderr]).toEqual([command, 2, expect.stringContaining(`look anything up by "${name}"`)]);
  }
  const client = targetClient(berth.env);
  for (const method of ["job", "logs", "rerunOnce"])
    await expect(client[method](name)).rejects.toMatchObject({ status: 404 });
});

it("reruns by name once for one key, keeps an array's shape, and lets flags change a single child's values", async () => {
  const client = targetClient(berth.env);
  const file = {
    name: "keyed",
    matrix: { RATE: [1, 2] },
    resources: { cpu: 0.1 },
    outputs: "out",
    commands: "echo $RATE | tee out; [ $RATE != 2 ]",
  };
  const { id } = await berth.final((await client.submit(file, "first")).id);
  await expect(client.rerun(id, { failed: true, changes: { matrix: null } })).rejects.toThrow("cannot be changed");
  const alone = await berth.final((await client.rerun("keyed:1", { changes: { env: ["RATE=3"] } })).id);
  expect([alone.name, await berth.stdout(alone.id)]).toEqual(["keyed-1", "3\n"]);

  const rerun = () => client.rerunOnce("keyed", { failed: true, idempotencyKey: "second" });
  const { job } = await rerun();
  expect(await rerun()).toMatchObject({ isNew: false, job: { id: job.id } });
  // The old array's record is kept for its rerun, and its key no longer names it.
  await client.remove(id);
  expect((await client.submitOnce(file, "first")).isNew).toBe(true);
});

it("says at once when a rerun needs a password that has been erased, or files that have expired", async () => {
  const withPassword = (password) => runToEnd("true", { registry_auth: { username: "u", password } });
  expect((await berth.cli("rerun", await withPassword("hunter2"))).stderr).toContain(
    "its registry password was erased",
  );
  expect((await berth.cli("rerun", await withPassword("${{ secrets.registry }}"))).code).toBe(0);

  const { job } = await berth.run({ files: [berth.file("x", "in")], commands: "cp in out", outputs: "out" });
  rmSync(join(berth.home, "blobs"), { recursive: true });
  expect(await berth.cli("rerun", job.id)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("its upload for in has expired"),
  });
  expect((await berth.cli("outputs", job.id)).stderr).toBe(
    `berth: The output "out" is no longer in the store. To make it again: berth rerun ${job.id}\n`,
  );
});

it("prints a log's last lines from its last pages, with times if asked, and an error's last lines with its verdict", async () => {
  const began = Date.now();
  const id = await runToEnd("echo early >&2; seq 400000; sleep 0.2; printf 'bar\\rFATAL' >&2; exit 1");
  const { stdout, stderr } = await berth.cli("logs", id, "--tail", "3", "--timestamps");
  const [, time] = /^(\S+) 399999\n\S+ 400000\n$/.exec(stdout);
  expect([Date.parse(time) >= began, stderr]).toEqual([true, expect.stringMatching(/^\S+Z bar\rFATAL\n$/)]);
  expect((await berth.cli("logs", id, "--tail", "100001")).stdout).toMatch(/^300001\n/);
  expect((await (await berth.request(`/v1/jobs/${id}/logs?before=end`)).json()).start).toBeGreaterThan(2_000_000);
  expect((await berth.cli("wait", id)).stdout).toContain("The last lines of the job's stderr:\n  │ FATAL\n");
});

it("keeps jobs for 90 days in a new home, and deletes them with their logs after a shorter retention", async () => {
  expect(await berth.json("local", "retention")).toEqual({ retentionSeconds: 90 * 86_400 });
  expect((await berth.cli("local", "retention", "30")).code).toBe(2);
  await berth.cli("local", "retention", "36500d");
  await runToEnd("echo hi", { array: 2 });
  await berth.cli("local", "retention", "1s");
  await expect.poll(async () => [await listed("all=true"), readdirSync(join(berth.home, "logs"))]).toEqual([[], []]);
});
