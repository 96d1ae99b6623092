// The shim's folder, on a disk that is in memory and outlives the shim. Only logs and arrays' files are on the real disk.
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { noEvidence } from "../../../core/verdict/evidence.ts";

/** The folder is made when a job prints. */
export const LOGS = join(tmpdir(), `berth-simulation-${process.pid}`);

export class SimulatedStateFolder {
  /** By path: what was last written, and what was last synced. */
  #files = new Map();
  #tombstones = new Set();

  constructor(world, machine) {
    Object.assign(this, { world, machine });
  }

  get attemptIds() {
    return [...this.#files.keys()].flatMap((path) => (path.endsWith("state.json") ? basename(dirname(path)) : []));
  }

  loseUnsynced() {
    for (const [path, { synced }] of this.#files) {
      if (synced) this.#files.set(path, { text: synced, synced });
      else this.#files.delete(path);
    }
  }

  /** As one shim sees it. Each write goes through `effect`, and may be that shim's last. */
  open(effect) {
    const files = this.#files;
    const save = (path, state, durable) => {
      const isUnmarked = this.world.without === "marker" && state.step === "starting";
      const text = JSON.stringify(isUnmarked ? { ...state, step: "created", evidence: noEvidence() } : state);
      this.world.audit.sawText("a host's disk", text);
      return effect(() => files.set(path, { text, synced: durable ? text : files.get(path)?.synced }));
    };
    return {
      path: LOGS,
      sharedInputs: join(LOGS, `inputs of ${this.machine.name}`),
      attemptFolder: (attemptId) => join(LOGS, attemptId),
      attemptIds: () => this.attemptIds,
      load: (path, schema) => (files.has(path) ? schema.safeParse(JSON.parse(files.get(path).text)).data : undefined),
      save,
      space: () => this.machine.diskSpace,
      isBuried: (attemptId) => this.#tombstones.has(attemptId),
      bury: (attemptId) =>
        effect(() => this.#tombstones.add(attemptId) && files.delete(join(LOGS, attemptId, "state.json"))),
      restoreBallast() {},
      dropOldTombstones() {},
    };
  }
}
