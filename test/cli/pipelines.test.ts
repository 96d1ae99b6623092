// Pipelines and dependencies through the built CLI, in local mode.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

const resources = { cpu: 0.1, memory: "32MB" };
const pipeline = (name, jobs, rest) => ({ type: "pipeline", name, defaults: { resources }, jobs, ...rest });
const storedFor = (id) =>
  readdirSync(berth.home, { recursive: true }).filter((path) => path.includes(id) && !path.includes("tombstones"));
const reasonsOf = async (id) => {
  const { jobs } = await (await berth.request(`/v1/jobs?parent=${id}`)).json();
  return Object.fromEntries(jobs.map(({ step, verdict }) => [step, verdict?.reason]));
};
/** The command ends once the test has made this file. */
const gate = (name) => `until [ -f ${join(berth.folder, name)} ]; do sleep 0.05; done`;

it("names a failure's first cause, goes on from it, and then leaves nothing", async () => {
  const file = berth.file(
    [
      "type: pipeline",
      `defaults: { resources: ${JSON.stringify(resources)}, env: { VERSION: 3.10 } }`,
      "jobs:",
      `  split: { commands: ["echo $VERSION > parts; echo split | tee -a ${berth.folder}/ran"], outputs: [parts] }`,
      "  work:",
      "    array: 3",
      "    inputs: [{ job: split, output: parts }]",
      "    commands:",
      `      - echo work$BERTH_INDEX >> ${berth.folder}/ran`,
      '      - if [ $BERTH_INDEX = 2 ] && [ -z "$MENDED" ]; then echo "bad part" >&2; exit 3; fi',
      '      - echo "$BERTH_INDEX $(cat parts)" > out',
      "    outputs: [out]",
      "  merge: { inputs: [{ job: work, output: out, path: all }], commands: [cat all/0 all/1 all/2 > whole], outputs: [whole] }",
      "  publish: { depends_on: [merge], commands: [echo published] }",
      "  alert: { depends_on: [{ job: merge, when: failed }], commands: [echo alert] }",
      "  page: { depends_on: [alert], commands: [echo page] }",
    ].join("\r\n"),
    "flow.yml",
  );
  const first = await berth.cli("--json", "run", file);
  const { id, verdict } = JSON.parse(first.stdout);
  expect([first.code, verdict.message]).toEqual([
    125,
    "work:2 exited with 3, so merge and publish did not run. 3 of 6 jobs completed.",
  ]);
  expect(first.stderr).toMatch(
    /├─ merge +failed +after work +It did not run, because work:2 exited with 3.*│ bad part/s,
  );
  expect((await berth.job("flow:publish")).verdict).toMatchObject({
    reason: "dependency_failed",
    evidence: { job: "flow:work:2", reason: "exit_nonzero" },
  });

  const second = await berth.json("rerun", "flow", "--failed", "-e", "MENDED=yes");
  expect(await reasonsOf(second.id)).toMatchObject({ merge: "completed", alert: "skipped", page: "skipped" });
  expect((await berth.cli("ps", "-a")).stdout).toContain("completed (6 of 6 ended: 4 succeeded, 2 skipped)");
  const ran = readFileSync(join(berth.folder, "ran"), "utf8").trim().split("\n");
  expect([second.state, ran.toSorted()]).toEqual(["succeeded", ["split", "work0", "work1", "work2", "work2"]]);
  expect((await berth.cli("logs", "flow")).stdout).toBe("flow:split | split\nflow:publish | published\n");
  expect((await berth.cli("rerun", `${id}:merge`)).stderr).toContain(
    `cannot run without work. Use: berth rerun ${id} --failed`,
  );

  await berth.cli("rm", id);
  await berth.cli("outputs", "flow", "results");
  const saved = ["split/parts", "work/0/out", "merge/whole"].map((path) =>
    readFileSync(join(berth.folder, "results", path), "utf8"),
  );
  expect(saved).toEqual(["3.10\n", "0 3.10\n", "0 3.10\n1 3.10\n2 3.10\n"]);
  await berth.cli("rm", "flow");
  await expect.poll(() => [id, second.id].flatMap(storedFor)).toEqual([]);
});

it("starts a child as soon as its own index has ended, shows what each step waits for, and starts nothing after a stop", async () => {
  const id = await berth.submit(
    pipeline("held", {
      work: { array: 2, commands: `[ $BERTH_INDEX = 1 ] || { ${gate("never")}; }` },
      check: { array: 2, depends_on: { job: "work", same_index: true }, commands: "true" },
      tidy: { depends_on: { job: "work", when: "ended" }, commands: "true" },
    }),
  );
  await until(async () => (await berth.job("held:check:1")).state === "succeeded");
  expect((await berth.job("held:check:0")).waiting).toEqual({
    reason: "dependency",
    message: "Waiting for work:0 to succeed.",
  });
  expect((await berth.cli("status", "held")).stdout).toMatch(/└─ tidy +queued +after work +Waiting for work to end\./);
  expect((await berth.json("ps")).map(({ name }) => name)).toEqual(["held"]);

  expect((await berth.json("stop", "held")).verdict.reason).toBe("stopped");
  expect(await reasonsOf(id)).toEqual({ work: "stopped", check: "stopped", tidy: "stopped" });
});

// biome-ignore format: a table
it.each([
  ["a whole array", ["pretrain"], 0, "pretrain was stopped", "check and merge"],
  ["one child, and later its array", ["pretrain:1", "pretrain"], 0, "pretrain:1 was stopped", "check and merge"],
  ["one child", ["pretrain:1"], 0, "pretrain:1 was stopped", "merge"],
  ["one child that is waiting", ["check:1"], 0, "check:1 was stopped", "merge"],
  ["one child, and another then fails", ["pretrain:1"], 3, "pretrain:0 exited with 3", "merge"],
])("names the first cause, in the verdict and in the tree, when a user stops %s", async (what, stopped, code, cause, notRun) => {
  const go = what.replace(/\W/g, "-");
  // The first step's name ends with the pipeline's.
  const id = await berth.submit(
    pipeline("train", {
      pretrain: { array: 3, commands: `${gate(go)}; [ $BERTH_INDEX != 0 ] || exit ${code}` },
      check: { array: 3, depends_on: { job: "pretrain", same_index: true }, commands: "true" },
      merge: { depends_on: "check", commands: "true" },
    }),
  );
  await until(async () => (await berth.job(`${id}:check:2`)).state === "queued");
  for (const name of stopped) await berth.cli("stop", `${id}:${name}`);
  berth.file("", go);
  const { message } = (await berth.final(id)).verdict;
  expect(message.replace(/ \d of 3 jobs completed\.$/, "")).toBe(`${cause}, so ${notRun} did not run.`);
  expect((await berth.cli("status", id)).stdout).toContain(`It did not run, because ${cause}.`);
});

it("blames the child that failed, and not those that max_failures then stopped", async () => {
  const follows = { job: "work", same_index: true };
  const id = await berth.submit(
    pipeline("limited", {
      work: { array: 3, max_failures: 0, commands: `[ $BERTH_INDEX != 1 ] || exit 3; ${gate("never")}` },
      check: { array: 3, concurrency: 1, max_failures: 0, depends_on: follows, commands: "true" },
      merge: { depends_on: "check", commands: "true" },
    }),
  );
  expect((await berth.final(id)).verdict.message).toMatch(/^work:1 exited with 3, so .*merge did not run\. 0 of/);
});

it("accounts for the steps that a later failure or a stop kept from succeeding", async () => {
  const id = await berth.submit(
    pipeline("branches", {
      build: { commands: "exit 3" },
      ship: { depends_on: "build", commands: "true" },
      lint: { depends_on: { job: "build", when: "failed" }, commands: "exit 4" },
      report: { depends_on: "lint", commands: "true" },
      watch: { commands: gate("never") },
    }),
  );
  await until(async () => (await berth.job(`${id}:lint`)).verdict);
  await berth.cli("stop", `${id}:watch`);
  expect((await berth.final(id)).verdict.message).toBe(
    "build exited with 3, so ship did not run. lint also failed. watch was stopped. report did not run either. 0 of 5 jobs completed.",
  );
});

it("says that the child of a step that is waiting will be created when the wait ends", async () => {
  const steps = { prepare: { commands: gate("never") }, work: { array: 2, depends_on: "prepare", commands: "true" } };
  const id = await berth.submit(pipeline("early", steps));
  expect((await berth.cli("stop", "early:work:1")).stderr).toContain(
    "when the jobs that early:work depends on have ended",
  );
  await berth.cli("stop", id);
});

it("lets single jobs and whole pipelines wait for any job, and exits with 0 for one that is skipped", async () => {
  const first = await berth.submit({ name: "first", resources, commands: gate("go") });
  const after = await berth.json("run", "-d", "--after", "first", "--memory", "32MB", "--", "true");
  const flow = await berth.submit(
    pipeline("later", { only: { commands: "true" } }, { depends_on: { job: first, when: "failed" } }),
  );
  expect([after.state, after.waiting.reason, (await berth.job(flow)).waiting.reason]).toEqual([
    "queued",
    "dependency",
    "dependency",
  ]);
  berth.file("", "go");
  expect([(await berth.final(after.id)).state, (await berth.final(flow)).verdict.reason]).toEqual([
    "succeeded",
    "skipped",
  ]);
  const late = await berth.run({ resources, commands: "true", depends_on: { job: "first", when: "failed" } });
  expect([late.code, late.job.state, late.verdict.reason]).toEqual([0, "stopped", "skipped"]);
  expect((await berth.cli("ps", "-a")).stdout).toMatch(new RegExp(`${flow} +later +skipped `));
});

it("keeps a removed job's output until the job that needs it has ended, and refuses one that is gone", async () => {
  const made = await berth.submit({ name: "made", resources, commands: "echo kept > out", outputs: ["out", "never"] });
  const blocker = await berth.submit({ resources, commands: gate("open") });
  await berth.final(made);
  const reader = (job, output, rest) => ({ resources, inputs: { job, output }, commands: "cat out", ...rest });
  await expect(berth.submit(reader("made", "never"))).rejects.toThrow(
    'inputs[0]: made did not create its output "never".',
  );
  await expect(berth.submit(reader("made", "other"))).rejects.toThrow('made does not declare the output "other"');
  const waiting = await berth.submit(reader("made", "out", { depends_on: blocker }));

  expect((await berth.cli("rm", "made")).stdout).toContain("once the jobs that need its outputs have ended");
  await expect(berth.submit(reader(made, "out"))).rejects.toThrow(/inputs\[0\]: No job has the name or id/);
  berth.file("", "open");
  await berth.final(waiting);
  expect(await berth.stdout(waiting)).toBe("kept\n");
});

it("fails a job whose input was never made, unless it takes whatever there is", async () => {
  const gather = { inputs: { job: "some", output: "out", path: "all" }, commands: "ls all" };
  const id = await berth.submit(
    pipeline("gaps", {
      none: { commands: '[ -z "$MENDED" ] || touch out', outputs: "out" },
      some: { array: 2, commands: "[ $BERTH_INDEX$MENDED = 0 ] || touch out", outputs: "out" },
      ofNone: { inputs: { job: "none", output: "out" }, commands: "true" },
      strict: gather,
      lenient: { ...gather, depends_on: { job: "some", when: "ended" } },
    }),
  );
  await berth.final(id);
  expect((await berth.job("gaps:ofNone")).verdict.message).toBe(
    'It did not run, because gaps:none did not create its output "out".',
  );
  expect((await berth.job("gaps:strict")).verdict.message).toContain('gaps:some:0 did not create its output "out"');
  expect(await berth.stdout("gaps:lenient")).toBe("1\n");
  const late = { ...gather, resources, inputs: { job: "gaps:some", output: "out" } };
  await expect(berth.submit(late)).rejects.toThrow('gaps:some:0 did not create its output "out"');

  // The steps that lacked an output succeeded, and must still run again.
  expect((await berth.json("rerun", id, "--failed", "-e", "MENDED=1")).verdict.message).toBe("All 5 jobs completed.");
});

it("runs no handler of failures for the children that an array never made", async () => {
  const id = await berth.submit(
    pipeline("halted", {
      work: { array: 50, concurrency: 1, max_failures: 0, commands: "false" },
      handle: { array: 50, depends_on: { job: "work", same_index: true, when: "failed" }, commands: "true" },
    }),
  );
  await berth.final(id);
  expect((await berth.job("halted:handle")).children.reasons).toEqual({ completed: 1, skipped: 49 });
});

it("follows a rerun by index after its source has been removed", async () => {
  const first = await berth.submit({ name: "lead", array: 2, resources, commands: "[ $BERTH_INDEX$MENDED != 1 ]" });
  await berth.final(first);
  await berth.cli("rerun", "lead", "--failed", "-e", "MENDED=1");
  await berth.cli("rm", first);
  const follower = await berth.submit({
    array: 2,
    resources,
    depends_on: { job: "lead", same_index: true },
    commands: "true",
  });
  expect((await berth.final(follower)).children.reasons).toEqual({ completed: 2 });
});

it("checks a job on several nodes without calling it an array, alone or in a pipeline", async () => {
  const job = { nodes: 2, image: "alpine", commands: "true" };
  const { stdout } = await berth.cli("check", berth.file(job));
  expect(stdout).toContain("nodes: 2");
  expect(stdout).not.toContain("array");
  expect((await berth.cli("check", berth.file(pipeline("wide", { train: job })))).stdout).toMatch(/train +2 nodes/);
});

it("gives the line of a mistake in a pipeline's file", async () => {
  const file = berth.file("type: pipeline\njobs:\n  a:\n    commands: [x]\n    depends_on:\n      - b\n");
  expect(await berth.cli("check", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${file}:6: jobs.a.depends_on[0]: the pipeline has no job named "b".`),
  });
});
