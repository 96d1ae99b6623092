// Arrays through the built CLI, in local mode.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { Berth } from "../support/berth.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

const resources = { cpu: 0.1, memory: "32MB" };
const childrenOf = (parent) => berth.json("ps", "--parent", parent);
const storedFor = (id) =>
  readdirSync(berth.home, { recursive: true }).filter((path) => path.includes(id) && !path.includes("tombstones"));

it("takes a sweep from its failures to its outputs, and then leaves nothing of it", async () => {
  const file = berth.file(
    [
      "matrix: { PYTHON: [3.10, 007], RATE: [1e-3, 2] }",
      `resources: ${JSON.stringify(resources)}`,
      "outputs: [out]",
      "commands:",
      '  - echo "$BERTH_INDEX/$BERTH_COUNT $PYTHON $RATE $MENDED" > out; printf started',
      '  - if [ $RATE = 2 ] && [ -z "$MENDED" ]; then echo "bad rate" >&2; exit 3; fi',
    ].join("\n"),
    "sweep.yml",
  );
  const first = await berth.cli("--json", "run", file);
  const { id, children, verdict } = JSON.parse(first.stdout);
  expect([first.code, verdict.reason]).toEqual([125, "children_failed"]);
  expect(children).toEqual({
    total: 4,
    states: { succeeded: 2, failed: 2 },
    reasons: { completed: 2, exit_nonzero: 2 },
  });
  const failures =
    /exit_nonzero: 2 children, indexes 1, 3\n {2}sweep:1 \(PYTHON=3.10 RATE=2\).*\n +│ bad rate\n.*Run time/;
  // With no root there is no cgroup, and a child this short may end before its memory has been measured.
  const report = new RegExp(failures.source + (process.env.BERTH_BED_CGROUP ? ".*would have been enough" : ""), "s");
  expect([first.stderr, (await berth.cli("status", "sweep")).stdout]).toEqual([
    expect.stringMatching(report),
    expect.stringMatching(report),
  ]);
  expect(first.stderr).toMatch(/^berth: \d of 4 ended/m);
  expect(await berth.json("ps", "--parent", "sweep", "--state", "failed")).toMatchObject(
    [1, 3].map((index) => ({ parent: id, index })),
  );
  expect((await berth.cli("logs", "sweep")).stdout).toBe(
    [0, 1, 2, 3].map((index) => `sweep:${index} | started\n`).join(""),
  );

  const rerun = await berth.json("rerun", "sweep", "--failed", "--memory", "64MB", "-e", "MENDED=yes");
  expect(await childrenOf(rerun.id)).toMatchObject(
    [1, 3].map((index) => ({ index, attempts: [{ reserved: { memoryBytes: 64 * MiB } }] })),
  );
  expect([await berth.job("sweep:0"), await berth.json("rerun", "sweep", "--failed")]).toMatchObject([
    { parent: id },
    { id: rerun.id },
  ]);
  expect((await berth.cli("rm", id)).stdout).toContain("are kept until the rerun is deleted");
  expect([
    (await berth.cli("status", `${id}_000000`)).code,
    storedFor(id).filter((path) => path.startsWith("logs")),
  ]).toEqual([2, []]);
  await berth.cli("outputs", "sweep", "results");
  expect([0, 1, 2, 3].map((index) => readFileSync(join(berth.folder, `results/${index}/out`), "utf8"))).toEqual([
    "0/4 3.10 1e-3 \n",
    "1/4 3.10 2 yes\n",
    "2/4 007 1e-3 \n",
    "3/4 007 2 yes\n",
  ]);

  await berth.cli("rm", "sweep");
  await expect.poll(() => [...storedFor(id), ...storedFor(rerun.id)]).toEqual([]);
  expect(await berth.json("ps", "-a")).toEqual([]);
});

it("keeps an item as text, whatever a shell or a secret's reference would make of it", async () => {
  const each = ["$(touch x); `id` *", "${{ secrets.unset }}", ""];
  const { job } = await berth.run({ each, resources, commands: 'echo "<$BERTH_ITEM>"' });
  const printed = await Promise.all((await childrenOf(job.id)).map(({ id }) => berth.stdout(id)));
  expect(printed).toEqual(each.map((item) => `<${item}>\n`));
});

it("shows a million children as one row, makes only a few, and starts no more once it is stopped", async () => {
  const id = await berth.submit({ name: "million", array: 1_000_000, resources: { cpu: 1 }, commands: "sleep 600" });
  await berth.when(id, ({ children }) => children.states.running);
  expect(await berth.json("ps")).toMatchObject([{ id, children: { total: 1_000_000 } }]);
  expect((await berth.cli("status", "million:999999")).stderr).toContain("will be created when there is room for it");
  await until(async () => (await childrenOf(id)).some(({ waiting }) => waiting?.reason === "busy"));
  const placed = (await childrenOf(id)).filter(({ attempts }) => attempts.length > 0);

  expect(await berth.json("stop", "million")).toMatchObject({
    state: "stopped",
    children: { states: { stopped: 1_000_000 } },
  });
  const children = await childrenOf(id);
  expect(children.filter(({ attempts }) => attempts.length > 0)).toMatchObject(
    placed.map(({ id }) => ({ id, state: "stopped" })),
  );
  expect(children.length).toBeLessThan(placed.length * 1.5 + 17);
});

describeInBed("on a terminal", () => {
  it("draws a bar, also where the terminal does not know its size", async () => {
    const line = `${process.execPath} ${berth.entry} run --array 4 --concurrency 1 --cpu 0.1 -- sleep 0.3`;
    const { stdout } = await promisify(execFile)("script", ["-qec", line, "/dev/null"], { env: berth.env });
    expect(stdout).toMatch(/█+░+ [1-3] of 4 ended.*about \d+ s left/);
  });
});

it("stops the rest at one more failure than max_failures, and a rerun takes up those too", async () => {
  const { job } = await berth.run({
    array: 5,
    concurrency: 1,
    max_failures: 1,
    resources,
    commands: "[ $BERTH_INDEX = 1 ] || [ $MENDED ]",
  });
  expect(job.children.reasons).toEqual({ completed: 1, exit_nonzero: 2, stopped: 2 });
  const rerun = await berth.json("rerun", job.id, "--failed", "-e", "MENDED=1");
  expect([rerun.state, (await childrenOf(rerun.id)).map(({ index }) => index)]).toEqual(["succeeded", [0, 2, 3, 4]]);
});

it("tells the children that max_failures has stopped from those that a user has", async () => {
  const go = join(berth.folder, "fail now");
  // Each child takes half of the host, so one of them waits in the queue.
  const { cpus } = (await berth.json("fleet", "ls"))[0].hosts[0].capacity;
  const file = {
    array: 4,
    max_failures: 0,
    resources: { cpu: cpus / 2, memory: "64MB" },
    commands: `[ $BERTH_INDEX = 0 ] || exec sleep 600; until [ -e '${go}' ]; do sleep 0.05; done; false`,
  };
  async function stoppedChildren(stop) {
    const id = await berth.submit(file);
    await berth.when(id, ({ children }) => children.states.running === 2);
    await stop(id);
    await berth.final(id);
    const verdicts = (await childrenOf(id)).slice(1).map(({ verdict }) => verdict);
    return verdicts.map(({ message, evidence }) => [message.split(",")[0], evidence.stoppedFor]);
  }

  expect(await stoppedChildren((id) => berth.cli("stop", id))).toEqual(
    Array(3).fill(["Stopped on request", undefined]),
  );
  expect(await stoppedChildren(() => berth.file("", "fail now"))).toEqual(
    Array(3).fill(["Stopped because more of its array's children had failed than max_failures allows", "max_failures"]),
  );
});

it("does not suggest the memory limit that an array already has", async () => {
  const id = await berth.submit({ array: 1, commands: "sleep 1", resources: { cpu: 0.1, memory: "16MB" } });
  await berth.cli("wait", id);
  expect((await berth.job(id)).summary.fittingMemoryBytes).toBe(16 * MiB);
  expect((await berth.cli("status", id)).stdout).not.toContain("would have been enough");
});

it("ends at once an array that has no children, and one that no host could ever hold", async () => {
  expect((await berth.run({ array: 0, commands: "true" })).code).toBe(0);
  const { job } = await berth.run({ array: 1_000_000, resources: { memory: "100TB" }, commands: "true" });
  expect([job.children.reasons, job.verdict.message, job.verdict.hint]).toEqual([
    { unschedulable: 1_000_000 },
    expect.stringContaining("100 TiB"),
    expect.stringMatching(/^Ask for less in resources.* berth rerun/),
  ]);
});

it("ends with the cause when its uploaded list is not what it was said to be", async () => {
  const { each } = JSON.parse(
    (await berth.cli("--json", "run", "--each", berth.file("a\n", "one.txt"), "--", "true")).stdout,
  ).spec.array;
  const { verdict, children } = await berth.final(
    await berth.submit({ each: { archive: each.file, count: 3 }, commands: "true" }),
  );
  expect([children.reasons, verdict.message]).toEqual([
    { start_failed: 3 },
    expect.stringContaining("fewer items than its count"),
  ]);
});

it("fails a child whose chunk is too large, and does not try to fetch the chunk again", async () => {
  const list = berth.file(`${"x".repeat(30_000)}\n`.repeat(40), "wide.txt");
  const { each } = (await berth.json("run", "--each", list, "--chunk", "20", "--", "true")).spec.array;
  const id = await berth.submit({ each: { archive: each.file, count: 40 }, chunk: 40, commands: "true" });
  await berth.final(id);
  const { verdict, attempts } = await berth.job(`${id}:0`);
  expect(verdict.message).toContain("the chunk is over 1 MiB");
  expect(attempts[0].timeline.map(({ kind }) => kind)).not.toContain("transfer_retry");
});

it("answers 404 to the removal of a job whose name is longer than any key", async () => {
  expect((await berth.request(`/v1/jobs/${"n".repeat(3000)}/remove`, { method: "POST" })).status).toBe(404);
});

it("finds an ordinary job before a child of the same name, and no child by the start of its id", async () => {
  const name = "n".repeat(100);
  const [long, short] = await Promise.all(
    [name, "twin"].map((one) => berth.submit({ name: one, array: 1, resources, commands: "true" })),
  );
  await Promise.all([long, short].map((id) => berth.final(id)));
  const ordinary = await berth.submit({ name: "twin:0", resources, commands: "true" });
  expect([await berth.job(`${name}:0`), await berth.job("twin:0"), await berth.job(`${short}_0`)]).toMatchObject([
    { parent: long, index: 0, name: `${name}:0` },
    { id: ordinary },
    { status: 404 },
  ]);
});

it("counts only the arrays that have failures to rerun towards --limit", async () => {
  const run = async (commands) => (await berth.run({ array: 1, labels: { batch: "limit" }, resources, commands })).job;
  const [older, newer] = [await run("[ $MENDED ]"), await run("[ $MENDED ]")];
  await run("true");
  await berth.cli("rerun", "--label", "batch=limit", "--failed", "--limit", "1", "-e", "MENDED=1");
  const rerunsOf = async ({ id }) => (await berth.job(id)).summary.reruns?.length ?? 0;
  expect([await rerunsOf(older), await rerunsOf(newer)]).toEqual([0, 1]);
});
