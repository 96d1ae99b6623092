// How a shim without root gets to see a job's /dev/shm.
//
// Such a shim can look only into containers that run as its own user, and most jobs run as root. So it first starts a
// holder: an idle container of the job's image that runs as the shim's user. The shim opens the holder's /dev/shm, and
// the job is created to share it. Once the job has started, the holder is removed, and /dev/shm stays with the job.
import type { Plan } from "../../../core/protocol/protocol.ts";
import { MiB } from "../../../core/units.ts";
import { readIfThere } from "../../host/files.ts";
import { containerName, labels } from "./container-config.ts";
import { type Engine, EngineError, ignoring } from "./engine.ts";
import type { EngineFacts } from "./facts.ts";
import { inspectProcess } from "./inspect.ts";
import type { SharedMemory } from "./shm.ts";

export interface HolderParts {
  attemptId: string;
  owner: string;
  plan: Plan;
  /** The shim's own user and group. */
  user: { uid: number; gid: number };
}

export class ShmHolder {
  readonly #parts: HolderParts;
  readonly #shm: SharedMemory;
  readonly #name: string;

  constructor(parts: HolderParts, shm: SharedMemory) {
    this.#parts = parts;
    this.#shm = shm;
    this.#name = `shm-${containerName(parts.attemptId)}`;
  }

  /** Gives the `IpcMode` with which the job shares the holder's /dev/shm, or nothing if the job is to have its own. */
  async create(engine: Engine, facts: EngineFacts): Promise<string | undefined> {
    if (this.#parts.user.uid === 0 || !facts.sharesKernel || facts.remapsUsers) return undefined;
    try {
      // A conflict is this attempt's own holder, made by an earlier try.
      const query = { name: this.#name };
      await engine.send("POST", "/containers/create", { query, body: this.#config() }).catch(ignoring(409));
      await this.open(engine);
    } catch (error) {
      // The image may have no shell. Any other refusal will meet the job's own container too, and is reported there.
      if (!(error instanceof EngineError)) throw error;
    }
    if (this.#shm.isOpen) return `container:${this.#name}`;
    await this.remove(engine);
    return undefined;
  }

  /** Starts the holder unless it runs, and opens its /dev/shm. The engine or the shim may be new since `create`. */
  async open(engine: Engine): Promise<void> {
    await engine.send("POST", `/containers/${this.#name}/start`);
    const { Id, State } = await inspectProcess(engine, this.#name);
    this.#shm.close();
    // The pid may belong to another namespace, so it is trusted only if its cgroup names the holder.
    if (readIfThere(`/proc/${State.Pid}/cgroup`)?.includes(Id)) this.#shm.openThrough(State.Pid);
    this.#shm.markUnused();
  }

  async remove(engine: Engine): Promise<void> {
    const query = { force: true, v: true };
    await engine.send("DELETE", `/containers/${this.#name}`, { query }).catch(ignoring(404, 409));
  }

  #config() {
    const { attemptId, owner, plan, user } = this.#parts;
    return {
      Image: plan.image,
      // It waits for a line that never comes.
      Entrypoint: ["/bin/sh", "-c", "read _"],
      OpenStdin: true,
      User: `${user.uid}:${user.gid}`,
      WorkingDir: "/",
      StopSignal: "SIGKILL",
      Healthcheck: { Test: ["NONE"] },
      Env: ["NVIDIA_VISIBLE_DEVICES=void"],
      Labels: { [labels.owner]: owner, [labels.attempt]: attemptId },
      NetworkDisabled: true,
      HostConfig: {
        IpcMode: "shareable",
        ShmSize: plan.shmBytes,
        NetworkMode: "none",
        CapDrop: ["ALL"],
        SecurityOpt: ["no-new-privileges"],
        // What the job writes to /dev/shm counts toward the job's own limit, and not toward this one.
        Memory: 32 * MiB,
        LogConfig: { Type: "none" },
      },
    };
  }
}
