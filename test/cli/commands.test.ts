import { afterAll, beforeAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";

const berth = new Berth();
const small = { resources: { cpu: 0.1, memory: "128MB" } };
beforeAll(() => berth.start());
afterAll(() => berth.stop());

it.each([
  [{ commands: "true" }, 0, "completed"],
  [{ commands: "exit 42" }, 42, "exit_nonzero"],
  [{ commands: "sleep 60", max_duration: 1 }, 124, "timed_out"],
  [{ commands: "true", resources: { cpu: 9999 } }, 125, "unschedulable"],
])("run and wait give %j the exit code %i", async (job, code, reason) => {
  const result = await berth.run(job);
  expect([result.code, result.verdict.reason, (await berth.cli("wait", result.job.id)).code]).toEqual([
    code,
    reason,
    code,
  ]);
});

it("says that a job was refused memory, unless the job then succeeds", async () => {
  const asking = `"${process.execPath}" -e "new ArrayBuffer(2 ** 50)"`;
  const resources = { cpu: 0.1, memory: "256MB" };
  const [failed, survived] = await Promise.all(
    [asking, `${asking} || true`].map((commands) => berth.run({ commands, resources })),
  );
  expect(failed.verdict).toMatchObject({ reason: "exit_nonzero", message: expect.stringContaining("was refused") });
  expect(survived.verdict).toMatchObject({ reason: "completed", message: expect.not.stringContaining("refused") });
});

it("keeps stdout for the job's own bytes, and speaks in plain lines in a pipe", async () => {
  const { stdout, stderr } = await berth.cli("run", "--", "printf", "%s|", "a b", "$HOME", "--json");
  expect(stdout).toBe("a b|$HOME|--json|");
  expect(stderr).toMatch(/^berth: Submitted printf as \w+\.\n(berth: .*\n)+printf succeeded: completed\n/);
  expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
});

it("prints the record and nothing else with --json", async () => {
  const { stdout, stderr } = await berth.cli("run", "--json", "--", "echo from the job");
  expect(JSON.parse(stdout)).toMatchObject({ state: "succeeded", attempts: [{ number: 1, host: "local" }] });
  expect(stderr).toContain("from the job\n");
});

it("fills in run.args", async () => {
  const { stdout } = await berth.cli("run", berth.file({ commands: "printf %s, ${{ run.args }}" }), "--", "a b", "$&'");
  expect(stdout).toBe("a b,$&',");
});

it("says at once to start Docker when a job has an image and there is no engine", async () => {
  const { code, verdict } = await berth.run({ image: "alpine" });
  expect([code, verdict.reason, verdict.hint]).toEqual([125, "unschedulable", expect.stringContaining("Start Docker")]);
});

it("detaches on Ctrl-C, and the job goes on until it is stopped", async () => {
  const running = berth.spawn(["run", berth.file({ name: "long", commands: ["echo up", "sleep 600"], ...small })]);
  await until(() => running.output().stdout === "up\n");
  running.child.kill("SIGINT");
  expect((await running.done).stderr).toMatch(/Detached.*berth stop \w+/);
  expect(await berth.json("ps")).toMatchObject([{ name: "long", state: "running" }]);

  const following = berth.spawn(["logs", "-f", "long"]);
  expect(await berth.json("stop", "long")).toMatchObject({
    state: "stopped",
    verdict: { evidence: { forced: false } },
  });
  expect(await following.done).toMatchObject({ code: 0, stdout: "up\n" });
  expect([await berth.json("ps"), (await berth.cli("wait", "long")).code]).toEqual([[], 130]);
});

it("shows what a queued job waits for, and stops it at once", async () => {
  const { largestCpus } = (await berth.final(await berth.submit({ commands: "true", resources: { cpu: 9999 } })))
    .verdict.evidence;
  const whole = { commands: "sleep 600", resources: { cpu: largestCpus } };
  const [first, second] = [await berth.submit(whole), await berth.submit(whole)];
  await berth.when(second, ({ waiting }) => waiting.reason === "busy");

  expect((await berth.cli("ps")).stdout).toMatch(/queued .* Waiting for room\. It needs .* local has 0 CPUs/);
  expect(await berth.json("stop", second)).toMatchObject({ state: "stopped", attempts: [] });
  await berth.cli("stop", first);
});

it("shows every attempt of a retried job, and the log of each", async () => {
  const commands = ['echo "try $BERTH_ATTEMPT"', "echo oops >&2", '[ "$BERTH_ATTEMPT" = 2 ]'];
  const { stdout, stderr, job } = await berth.run({ commands, retry: { on_events: ["error"] } });
  expect([stdout, stderr]).toEqual(["try 1\ntry 2\n", expect.stringContaining("Attempt 1 ended as exit_nonzero.")]);

  expect(await berth.cli("logs", job.id)).toMatchObject({ stdout: "try 2\n", stderr: "oops\n" });
  expect(await berth.json("logs", job.id, "--attempt", "1")).toContainEqual({
    stream: "stdout",
    data: btoa("try 1\n"),
  });
  expect((await berth.cli("logs", job.id, "--attempt", "3")).code).toBe(2);
  expect((await berth.cli("status", job.id)).stdout).toMatch(
    /Attempt 1.*exit_nonzero[\s\S]*exited with code 1[\s\S]*Attempt 2.*completed/,
  );
});

it("shows peaks against limits, and suggests a smaller size", async () => {
  const { job } = await berth.run({
    commands: ["head -c 3000000 /dev/zero > f", "sleep 2"],
    resources: { memory: "1GB" },
  });
  const { stdout } = await berth.cli("status", job.id);
  expect(stdout).toMatch(
    /Memory +peak [\d.]+ \wiB of a 1 GiB limit[\s\S]*CPU +peak[\s\S]*Disk +peak 2.9 MiB[\s\S]*Set resources.memory to 32MB/,
  );
});
