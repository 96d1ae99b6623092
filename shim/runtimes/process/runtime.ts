// Runs a job without an image directly on the host. There is no isolation: only a folder, a session and a memory limit.
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import type { Clock } from "../../../core/clock.ts";
import type { Plan } from "../../../core/protocol/protocol.ts";
import { MiB } from "../../../core/units.ts";
import type { Cgroups } from "../../host/cgroup.ts";
import { readIfThere } from "../../host/files.ts";
import type { Runtime, Sandbox } from "../sandbox.ts";
import { ProcessSandbox } from "./sandbox.ts";

export class ProcessRuntime implements Runtime {
  readonly #cgroups: Cgroups;
  readonly #cgroupParent: string | undefined;
  readonly #env: NodeJS.ProcessEnv;
  readonly #bootId: string;
  readonly #clock: Clock;

  constructor(cgroups: Cgroups, env: NodeJS.ProcessEnv, bootId: string, clock: Clock) {
    this.#bootId = bootId;
    this.#cgroups = cgroups;
    this.#cgroupParent = usableParent(cgroups);
    this.#env = env;
    this.#clock = clock;
  }

  get hasCgroups(): boolean {
    return !!this.#cgroupParent;
  }

  sandbox(attemptId: string, plan: Plan, folder: string): Sandbox {
    const newCgroup = this.#cgroupParent && join(this.#cgroupParent, `berth-${attemptId}`);
    return new ProcessSandbox({
      attemptId,
      plan,
      folder,
      newCgroup,
      bootId: this.#bootId,
      cgroups: this.#cgroups,
      env: this.#env,
      clock: this.#clock,
    });
  }
}

/** Where this user may make a cgroup with a memory limit and move a process into it, found by trying. */
function usableParent(cgroups: Cgroups): string | undefined {
  const own = cgroups.pathIn(readIfThere("/proc/self/cgroup"));
  if (!own) return undefined;
  // On v2 a cgroup that has processes can give no controller to its children, so a job's goes beside the shim's.
  const parent = cgroups.version === 1 ? own : dirname(own);
  const trial = cgroups.at(join(parent, `berth-trial-${process.pid}`));
  if (!trial) return undefined;
  try {
    try {
      trial.create(64 * MiB);
      execFileSync("/bin/sh", ["-c", 'echo 0 > "$0"', join(trial.folder, "cgroup.procs")], { stdio: "ignore" });
    } finally {
      trial.remove();
    }
    return parent;
  } catch {
    return undefined;
  }
}
