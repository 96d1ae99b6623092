import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { quote } from "shlex";
import { describe, expect, it } from "vitest";
import { argvOf } from "../../core/command/script.ts";
import { scratchFolder, until } from "../support/scratch.ts";

/** busybox is a shell only under the name sh. */
function busyboxShells() {
  const busybox = spawnSync("sh", ["-c", "command -v busybox"], { encoding: "utf8" }).stdout.trim();
  if (!busybox) return [];
  const shell = join(scratchFolder("busybox"), "sh");
  symlinkSync(busybox, shell);
  return [["busybox", shell]];
}

describe.each([["sh", "/bin/sh"], ["bash", "/bin/bash"], ...busyboxShells()])("in %s", (_, shell) => {
  const run = (...commands) => {
    const [program, ...args] = argvOf({ commands }, shell);
    const { stdout, status } = spawnSync(program, args, { encoding: "utf8" });
    return [stdout, status];
  };

  /** Signals the job's group once it has printed "ready", and gives what it had printed when its first process ended. */
  async function stop(commands, signal = 15) {
    const [program, ...args] = argvOf({ commands }, shell, signal);
    const log = join(scratchFolder("log"), "stdout");
    const job = spawn(program, args, { detached: true, stdio: ["ignore", openSync(log, "a"), "ignore"] });
    await until(() => readFileSync(log, "utf8").includes("ready"));
    process.kill(-job.pid, signal);
    const [status] = await once(job, "exit");
    return [readFileSync(log, "utf8"), status];
  }

  it.each([
    ["carries the directory and variables along", ["cd /usr", "X=1", 'echo "${X}$PWD"'], "1/usr\n", 0],
    ["stops at the first command that fails", ["echo a", "sh -c 'exit 4'", "echo b"], "a\n", 4],
    ["stops after a failed && list", ["false && true", "echo b"], "", 1],
    ["runs one line as a shell would", ["false; echo a"], "a\n", 0],
    ["stops a block at its first failing line", ["echo a\nfalse\necho b", "echo c"], "a\n", 1],
    ["leaves later lines as they were after a block", ["true\ntrue", "false; echo a"], "a\n", 0],
    ["lets no comment swallow the next command", ["echo a # note", "echo b"], "a\nb\n", 0],
    ["lets a command go to the background", ["true &", "wait", "echo a"], "a\n", 0],
    ["takes a here-document", ["cat <<'END'\n$a 'b'\nEND"], "$a 'b'\n", 0],
    ["reports a job's signal to itself", ["kill $$", "echo a"], "", 143],
  ])("%s", (_, commands, stdout, status) => {
    expect(run(...commands)).toEqual([stdout, status]);
    // This first command makes dash and busybox run the rest in a second shell.
    expect(run("eval true", ...commands)).toEqual([stdout, status]);
  });

  it.each([
    ["in one command", ["sleep 2 & kill $!; wait $!"]],
    ["in the next command", ["sleep 2 &", "kill $!", "wait $!"]],
    ["beside a trap of another signal", ["trap 'exit 0' USR1", "sleep 2 & kill $!; wait $!"]],
    [
      "in a file that it sources",
      [`cd ${scratchFolder("source")}`, "printf 'sleep 2 \\046 kill $!; wait $!' > s; . ./s"],
    ],
    ["in text that it evaluates", [`eval "sleep 2 $(printf '\\046') kill \\$!; wait \\$!"`]],
  ])("delivers a signal to a child that has only just been started, %s", (_, commands) => {
    for (let round = 0; round < 10; round++) expect(run(...commands)).toEqual(["", 143]);
  });

  /** A program that takes a moment to save its work. It has no trap in its text, which would change the script. */
  const saver = (signal) =>
    `${process.execPath} -e 'process.on("${signal}", () => setTimeout(() => { console.log("saved"); process.exit() }, 300)); console.log("ready"); setInterval(() => {}, 1000)'`;

  it.each([
    ["a program in the foreground", [saver("SIGTERM"), "echo never"], 15, "ready\nsaved\n"],
    ["a program in the background", [`${saver("SIGTERM")} &`, "wait", "echo never"], 15, "ready\nsaved\n"],
    ["a program under a shell with no trap", ["eval true", saver("SIGTERM"), "echo never"], 15, "ready\nsaved\n"],
    ["a background program under such a shell", [`${saver("SIGTERM")} &`, "wait", "kill $!"], 15, "ready\nsaved\n"],
    ["a program whose stop signal is SIGINT", ["eval true", saver("SIGINT"), "echo never"], 2, "ready\nsaved\n"],
    [
      "a background program, and then an EXIT trap that would kill it",
      ["trap 'echo last; kill $!' EXIT", `${saver("SIGTERM")} &`, "wait"],
      15,
      "ready\nsaved\nlast\n",
    ],
    [
      "a program, and then the EXIT trap",
      ["eval true", "trap 'echo last' EXIT", saver("SIGTERM")],
      15,
      "ready\nsaved\nlast\n",
    ],
  ])("on a stop, waits for %s", async (_, commands, signal, stdout) => {
    expect(await stop(commands, signal)).toEqual([stdout, 128 + signal]);
  });

  it("leaves the stop signal to the user's own trap", async () => {
    const commands = ["trap 'kill $!; echo mine; exit 7' TERM", "sh -c 'echo ready; exec sleep 600' & wait"];
    expect(await stop(commands)).toEqual(["ready\nmine\n", 7]);
  });

  it("passes any text through untouched", () => {
    const text = fc.string({ unit: fc.constantFrom(..."'\"\\$`!*;&|\n\t é#{}a") });
    fc.assert(
      fc.property(text, (typed) => {
        expect(run(`printf %s ${quote(typed)}`)).toEqual([typed, 0]);
      }),
      { numRuns: 60 },
    );
  });
});
