// Schedules and notices through the built CLI, in local mode.
import { readdirSync, readFileSync, utimesSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { startReceiver } from "../support/receiver.ts";
import { until } from "../support/scratch.ts";

const resources = { cpu: 0.1, memory: "32MB" };

async function newUser(env) {
  const berth = new Berth(env);
  onTestFinished(() => berth.stop());
  return berth;
}

it("runs examples/nightly.yml to its total, and lists, pauses and removes its schedule", async () => {
  const berth = await newUser();
  expect(await berth.cli("apply", "-f", resolve("examples/nightly.yml"))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/next run is at \d{4}-\d\d-\d\d 02:00, in .*Europe\/Paris/),
    stderr: expect.stringContaining("The schedule needs this machine"),
  });
  const { id, schedule } = await berth.json("schedule", "trigger", "nightly");
  expect([schedule, (await berth.final(id)).children.reasons]).toEqual(["nightly", { completed: 4, skipped: 1 }]);
  expect(await berth.stdout("nightly:merge")).toBe("500500\n");

  await berth.cli("schedule", "pause", "nightly");
  expect(await berth.json("schedule", "ls")).toMatchObject([
    { name: "nightly", paused: true, next: null, last: { id } },
  ]);
  expect((await berth.json("schedule", "resume", "nightly")).next).toMatch(/T0[01]:00:00/);
  await berth.cli("schedule", "rm", "nightly");
  expect((await berth.cli("schedule", "trigger", "nightly")).stderr).toContain('There is no schedule named "nightly"');
});

it("says how to resume a paused schedule, in a command that a shell reads as one name", async () => {
  const berth = await newUser();
  const file = berth.file({ name: "every night", resources, commands: "true", schedule: "@yearly" });
  await berth.cli("apply", "-f", file);
  await berth.cli("schedule", "pause", "every night");
  expect((await berth.cli("apply", "-f", file)).stdout).toContain("berth schedule resume 'every night'");
});

it("stays up for a schedule, keeps its files however old, and runs it at its time with nobody there", async () => {
  const berth = await newUser({ BERTH_IDLE_SECONDS: "1" });
  const receiver = await startReceiver();
  const job = { name: "tick", resources, files: berth.file("sent\n", "in"), commands: "cat in" };
  await berth.cli("run", berth.file({ ...job, schedule: "@yearly" }));
  expect((await berth.cli("local", "stop")).stdout).toContain("Its 1 schedule will not run");
  const uploads = join(berth.home, "blobs/files");
  for (const path of readdirSync(uploads, { recursive: true })) utimesSync(join(uploads, path), 0, 0);
  const old = await berth.json("schedule", "trigger", "tick");
  expect((await berth.final(old.id)).state).toBe("succeeded");

  const { next } = await berth.json(
    "run",
    berth.file({ ...job, schedule: "* * * * *", notify: receiver.urlOf("well") }),
  );
  const { notice } = await until(() => receiver.posts[0]);
  expect(notice.job).toMatchObject({ name: "tick", schedule: "tick", state: "succeeded" });
  expect((await berth.job(notice.job.id)).submittedAt >= next).toBe(true);
});

it("refuses a second run beside the first, and ends a run that would now be refused with the cause", async () => {
  const berth = await newUser();
  const receiver = await startReceiver();
  await berth.start();
  const before = await berth.submit({ name: "before", resources, commands: "true" });
  const job = { name: "slow", resources, commands: "sleep 600", depends_on: "before", schedule: "@yearly" };
  await berth.cli("run", berth.file({ ...job, notify: { url: receiver.urlOf("well"), when: "failed" } }));
  const { id } = await berth.json("schedule", "trigger", "slow");
  expect((await berth.cli("schedule", "trigger", "slow")).stderr).toContain(
    `has not ended. Wait for it, or stop it: berth stop ${id}`,
  );
  await berth.cli("stop", id);
  await berth.final(before);
  await berth.cli("rm", before);

  await berth.cli("schedule", "trigger", "slow");
  await expect
    .poll(() => receiver.posts.map(({ notice }) => notice.text))
    .toEqual([
      expect.stringMatching(
        /^slow failed as start_failed\. Berth refused this run.*No job has the name or id "before"/,
      ),
    ]);
});

it("sends a parent's one notice until it arrives, records what fails, and shows no URL", async () => {
  const berth = await newUser();
  const receiver = await startReceiver();
  await berth.start();
  await berth.request("/v1/secrets/chat", { method: "PUT", body: JSON.stringify({ value: receiver.urlOf("fail-1") }) });
  const notify = [
    "${{ secrets.chat }}",
    receiver.urlOf("redirect"),
    { url: receiver.urlOf("well"), when: ["failed"] },
    "${{ secrets.unset }}",
  ];
  const file = berth.file({ name: "<!channel>", array: 2, resources, commands: "true", notify });
  const { id } = await berth.json("run", file);
  const { notices } = await until(async () => {
    const job = await berth.job(id);
    return job.notices[0].state === "delivered" && job;
  });
  expect(notices).toMatchObject([
    { receiver: 0, tries: 2 },
    { receiver: 1, state: "failed", tries: 1, problem: expect.stringContaining("follows no redirect") },
    { receiver: 3, state: "pending", problem: "the secret unset is not set, or cannot be read" },
  ]);
  const notice = {
    id: `${id}-ended`,
    text: "‹!channel› succeeded. All 2 children completed.",
    job: expect.objectContaining({ id, state: "succeeded", children: expect.objectContaining({ total: 2 }) }),
  };
  expect(receiver.posts.toSorted((a, b) => a.how.localeCompare(b.how))).toEqual(
    ["fail-1", "fail-1", "redirect"].map((how) => ({ how, notice })),
  );

  const commands = [
    ["status", id],
    ["--json", "status", `${id}:0`],
    ["check", file],
    ["check", "--as-file", file],
  ];
  const shown = await Promise.all(commands.map((words) => berth.cli(...words)));
  expect(shown[0].stdout).toContain("The notice to receiver 2 failed after 1 try");
  expect(JSON.stringify(shown.map(({ code, stdout, stderr }) => [code, stdout, stderr]))).not.toContain("TOKEN-IN-URL");
  expect(readFileSync(join(berth.home, "local.log"), "utf8")).not.toContain("TOKEN-IN-URL");
});

it("runs a job's dependant while that job's receiver hangs", async () => {
  const berth = await newUser();
  const receiver = await startReceiver();
  await berth.start();
  const first = await berth.submit({ resources, commands: "true", notify: receiver.urlOf("hang") });
  const second = await berth.final(await berth.submit({ resources, commands: "true", depends_on: first }));
  await until(() => receiver.posts.length > 0);
  expect([second.state, (await berth.job(first)).notices[0].state]).toEqual(["succeeded", "pending"]);
});
