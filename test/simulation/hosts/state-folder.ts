// The shim's folder, on a disk that is in memory and outlives the shim. Only logs and arrays' files are on the real disk.
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { noEvidence } from "../../../core/verdict/evidence.ts";

/** The folder is made when a job prints. */
export const LOGS = join(tmpdir(), `berth-simulation-${process.pid}`);

const stateFile = (attemptId) => join(LOGS, attemptId, "state.json");

export class SimulatedStateFolder {
  /** By path: what was last written, and what was last synced. */
  #files = new Map();
  /** The attempts that have a folder. The folder is made before the first state is written there. */
  #folders = new Set();
  #tombstones = new Set();

  constructor(world, machine) {
    Object.assign(this, { world, machine });
  }

  get attemptIds() {
    return [...this.#folders];
  }

  loseUnsynced() {
    for (const [path, { synced }] of this.#files) {
      if (synced) this.#files.set(path, { text: synced, synced });
      else this.#files.delete(path);
    }
    this.#folders = new Set(this.attemptIds.filter((attemptId) => this.#files.has(stateFile(attemptId))));
  }

  /** As one shim sees it. Each write goes through `effect`, and may be that shim's last. */
  open(effect, isDead) {
    const files = this.#files;
    const save = (path, state, durable) => {
      const isUnmarked = this.world.without === "marker" && state.step === "starting";
      const text = JSON.stringify(isUnmarked ? { ...state, step: "created", evidence: noEvidence() } : state);
      this.world.audit.sawText("a host's disk", text);
      if (basename(path) === "state.json" && !isDead()) this.#folders.add(basename(dirname(path)));
      return effect(() => files.set(path, { text, synced: durable ? text : files.get(path)?.synced }));
    };
    return {
      path: LOGS,
      sharedInputs: join(LOGS, `inputs of ${this.machine.name}`),
      attemptFolder: (attemptId) => join(LOGS, attemptId),
      stateFile,
      discardIfNeverSaved: (attemptId) => !files.has(stateFile(attemptId)) && this.#folders.delete(attemptId),
      attemptIds: () => this.attemptIds,
      load: (path, schema) => (files.has(path) ? schema.safeParse(JSON.parse(files.get(path).text)).data : undefined),
      save,
      space: () => this.machine.diskSpace,
      isBuried: (attemptId) => this.#tombstones.has(attemptId),
      bury: (attemptId) =>
        effect(() => {
          this.#tombstones.add(attemptId);
          this.#folders.delete(attemptId);
          files.delete(stateFile(attemptId));
        }),
      restoreBallast() {},
      dropOldTombstones() {},
    };
  }
}
