// Somebody removes one of the jobs that `berth wait` was given, while the command waits for an earlier one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { Client } from "../../cli/client.ts";
import { waitForAll } from "../../cli/commands/wait.ts";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";
import { smallJobs } from "../support/small-jobs.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

const { submit, runToEnd } = smallJobs(berth);

/** Runs `wait` for a slow job and then for `words`, and removes the job `unwanted` before the slow one ends. */
async function waitAndRemove(unwanted, words, { doesSlowJobEnd = true } = {}) {
  const gate = join(berth.folder, `gate-${unwanted}`);
  const [ended, slow] = [await runToEnd("true"), await submit(`until [ -e ${gate} ]; do sleep 0.1; done`)];
  const waiting = berth.spawn(["wait", ended, slow, ...words]);
  await until(() => waiting.output().stdout.includes("succeeded"), "wait has chosen its jobs");
  for (const command of ["stop", "rm"]) await berth.cli(command, unwanted);
  if (!doesSlowJobEnd) await waiting.done;
  writeFileSync(gate, "");
  return waiting.done;
}

it("says that a job's verdict is unknown, does not count it as a success, and goes on to the other jobs", async () => {
  const [gone, last] = [await submit("sleep 600", { name: "gone" }), await runToEnd("exit 3")];
  expect(await waitAndRemove(gone, [gone, last])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("exit_nonzero"),
    stderr: "berth: gone was removed before its verdict could be read.\n",
  });
});

it("gives the verdict of an array that had ended already, though its children are gone", async () => {
  const [gone, last] = [await runToEnd("exit 4", { name: "gone", array: 2 }), await runToEnd("true", { name: "last" })];
  expect(await waitAndRemove(gone, [gone, last])).toMatchObject({
    stdout: expect.stringMatching(/gone failed.*last succeeded/s),
    stderr: "",
  });
});

it("does not say at its timeout that it has missed a verdict which it has read", async () => {
  const gone = await runToEnd("true");
  expect(await waitAndRemove(gone, [gone, "--timeout", "5s"], { doesSlowJobEnd: false })).toMatchObject({
    code: 124,
    stderr: expect.not.stringContaining("removed"),
  });
});

it("does not show the job as unfinished in its JSON", async () => {
  const id = await submit("sleep 600", { name: "gone" });
  const chosen = await berth.job(id);
  for (const command of ["stop", "rm"]) await berth.cli(command, id);
  let printed = "";
  const stdout = vi.spyOn(process.stdout, "write").mockImplementation((text) => {
    printed += text;
    return true;
  });
  onTestFinished(() => stdout.mockRestore());
  const client = new Client((path, request) => berth.request(path, request));
  // The command would otherwise take over the signals of the process that runs this test.
  await waitForAll(client, [id], [chosen], { json: true, interrupts: { stopThenLeave() {} } });
  expect(JSON.parse(printed)).toEqual({ id, name: "gone", error: expect.stringContaining("was removed") });
});
