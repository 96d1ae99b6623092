// A job in the process runtime is on the user's own machine, and so is the user who attaches to it.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { connect } from "node:net";
import { constants } from "node:os";
import { join } from "node:path";
import type { Plan } from "../../core/protocol/protocol.ts";
import { Cgroups } from "../host/cgroup.ts";
import { readIfThere } from "../host/files.ts";
import { enterJobScript } from "../runtimes/process/keeper.ts";
import { foldersOf, jobEnvironment, workingDirOf } from "../runtimes/process/layout.ts";
import { variablesIn } from "../runtimes/sandbox.ts";
import type { ExecTarget } from "./exec-target.ts";

export function processTarget(
  attemptId: string,
  plan: Plan,
  attemptFolder: string,
  ownEnv: NodeJS.ProcessEnv,
): ExecTarget {
  const { folder, home } = foldersOf(attemptFolder);
  const read = (name: string) => readIfThere(join(folder, name)) ?? "";
  let command: ChildProcess | undefined;
  return {
    async resize() {},

    async hangUp() {
      command?.kill("SIGHUP");
    },

    async dial(port) {
      const socket = connect({ host: "localhost", port, allowHalfOpen: true });
      await once(socket, "connect").catch(() => Promise.reject(new Error("nothing listens there")));
      return socket;
    },

    async exec({ argv, terminal }, stdin, onOutput) {
      // The environment of the job's keeper process includes the job's secrets. Where there is no /proc, the command goes without them.
      const keepers = readIfThere(`/proc/${Number(read("pid"))}/environ`)
        ?.split("\0")
        .slice(0, -1);
      const env = keepers ? variablesIn(keepers) : jobEnvironment(attemptId, plan, home, ownEnv);
      const cgroup = read("cgroup") && new Cgroups().at(read("cgroup"));
      const args = [
        "-c",
        enterJobScript(attemptId),
        "berth",
        workingDirOf(plan, home),
        cgroup ? join(cgroup.folder, "cgroup.procs") : "",
        ...argv,
      ];
      const tty = terminal && openSync("/dev/tty", "r+");
      const child = spawn("/bin/sh", args, {
        env: { ...env, TERM: terminal?.name },
        stdio: tty ? [tty, tty, tty] : "pipe",
      });
      command = child;
      if (child.stdin) stdin.pipe(child.stdin.on("error", () => {}));
      const copy = async (stream: "stdout" | "stderr") => {
        for await (const bytes of child[stream] ?? []) await onOutput({ stream, bytes });
      };
      await Promise.all([once(child, "exit"), copy("stdout"), copy("stderr")]);
      return child.signalCode ? 128 + constants.signals[child.signalCode] : Number(child.exitCode);
    },
  };
}
