import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { runProgram } from "../../shim/host/programs.ts";
import { scratchFolder, until } from "../support/scratch.ts";

it.each([
  ["echo out", { stdout: "out\n" }],
  ["echo out; echo first >&2; echo second >&2; exit 3", { stdout: "out\n", failure: 'sh failed with "first"' }],
  ["printf %0300d 0 >&2; exit 3", { stdout: "", failure: `sh failed with "${"0".repeat(200)}"` }],
  ["exit 3", { stdout: "", failure: "sh failed with code 3" }],
  ["kill -KILL $$", { stdout: "", failure: "sh failed with SIGKILL" }],
])("says what came of %s", async (script, result) => {
  expect(await runProgram("sh", "-c", script)).toEqual(result);
});

it.each(["no-such-program", "/etc/passwd"])("gives no result for %s, which the host cannot run", async (program) => {
  expect(await runProgram(program)).toBeUndefined();
});

it("gives up on a program that ignores its signal, and starts it again only once it has ended", async () => {
  const folder = scratchFolder("programs");
  const [starts, freed] = [join(folder, "starts"), join(folder, "freed")];
  writeFileSync(starts, "");
  const script = `trap '' TERM; echo start >> "$0"; until [ -e "$1" ]; do sleep 0.05; done; echo done`;
  const run = () => runProgram("sh", "-c", script, starts, freed);
  onTestFinished(() => writeFileSync(freed, ""));

  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const first = run();
  await until(() => readFileSync(starts, "utf8"));
  vi.runAllTimers();
  vi.useRealTimers();
  const noAnswer = { stdout: "", failure: "sh did not answer within 10 s" };
  expect([await first, await run()]).toEqual([noAnswer, noAnswer]);
  expect(readFileSync(starts, "utf8")).toBe("start\n");

  writeFileSync(freed, "");
  await expect.poll(run).toEqual({ stdout: "done\n" });
});
