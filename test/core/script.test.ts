import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { quote } from "shlex";
import { describe, expect, it } from "vitest";
import { commandScript } from "../../core/script.ts";

describe.each(["/bin/sh", "/bin/bash"])("in %s", (shell) => {
  const run = (...commands) => {
    const { stdout, status } = spawnSync(shell, ["-c", commandScript(commands)], { encoding: "utf8" });
    return [stdout, status];
  };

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
