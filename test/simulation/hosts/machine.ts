// A host: the real shim, on a disk and an engine that are in memory and outlive it.
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { noEvidence } from "../../core/evidence.ts";
import { SECOND, TiB } from "../../core/units.ts";
import { Shim } from "../../shim/shim.ts";
import { timing } from "../../shim/timing.ts";
import { Doorbell } from "../../shim/wire/doorbell.ts";
import { SimulatedEngine } from "./engine.ts";
import { never } from "./time.ts";

/** Only a job's log is on the real disk. The folder is made when one prints. */
export const LOGS = join(tmpdir(), `berth-simulation-${process.pid}`);

export const DISK = { path: "/", totalBytes: TiB, freeBytes: TiB / 2, totalInodes: 0, freeInodes: 0 };

/** The shim's looks at a kernel would be most of a run, and there is no kernel here. */
export function withFewerLooks() {
  const before = { ...timing };
  Object.assign(timing, {
    sampleMs: 30 * SECOND,
    tendMs: 30 * SECOND,
    gpusMs: 3600 * SECOND,
    warningsMs: 3600 * SECOND,
  });
  return () => Object.assign(timing, before);
}

export class Machine {
  /** What has been done to it, by kind. */
  faults = new Set();
  isOff = false;
  isShuttingDown = false;
  cutUntil = 0;
  #files = new Map();
  #tombstones = new Set();
  #generation = 0;
  #boots = 0;
  #shim;

  constructor(world, name, { cpus, memoryBytes }) {
    Object.assign(this, { world, name, cpus, memoryBytes, engine: new SimulatedEngine(world, this) });
  }

  get isReachable() {
    return !this.isOff && this.world.time.now() >= this.cutUntil;
  }

  /** As `shim connect` does, it starts the shim if there is none. */
  async call(method, params) {
    this.#shim ??= this.#start();
    const { shim, died } = await this.#shim;
    return Promise.race([
      method === "sendLog" ? this.#sendLog(shim, params) : shim.handle(method, structuredClone(params)),
      died,
    ]);
  }

  /** In place of the shim's own, which needs a network. */
  async #sendLog(shim, { attemptId, to }) {
    this.world.meter.call("S3 writes");
    await this.world.pass("upload");
    return shim.handle("readLog", { attemptId, from: to, to });
  }

  killShim() {
    this.#generation++;
    this.onDeath?.();
    this.#shim = undefined;
  }

  /** What was not synced to the disk is lost. */
  reboot() {
    this.killShim();
    this.#boots++;
    this.engine.killAll();
    for (const [path, { synced }] of this.#files) {
      if (synced) this.#files.set(path, { text: synced, synced });
      else this.#files.delete(path);
    }
  }

  /** An orderly reboot. The jobs get their stop signal while the shim still runs. */
  async shutDown() {
    this.isShuttingDown = true;
    this.engine.stopAll();
    await this.world.time.sleep(5 * SECOND);
    this.reboot();
    this.isShuttingDown = false;
  }

  powerOff() {
    this.isOff = true;
    this.killShim();
    this.engine.killAll();
  }

  async #start() {
    const { world, engine, cpus, memoryBytes } = this;
    const generation = ++this.#generation;
    const isDead = () => generation !== this.#generation;
    const clock = world.time.of(isDead);
    /** Any write or call of the shim's may be its last. */
    const effect = async (work, of = "disk") => {
      const mayDie = () => (isDead() || (world.strikes("shim crash") && !this.#crash())) && never();
      await world.pass(of, clock);
      await mayDie();
      const result = work();
      await mayDie();
      return result;
    };
    const died = new Promise((resolve) => Object.assign(this, { onDeath: () => resolve(undefined) }));
    const docker = {
      get status() {
        return engine.isAway ? { problem: "it is restarting" } : { facts: { arch: "x86", cpus, memoryBytes } };
      },
      images: {
        evictableBytes: () => 0,
        names: () => ["docker.io/library/python:3.13-slim", "docker.io/library/any:latest"],
      },
      probe: async () => {},
      tend: async (isLive) => this.engine.removeStrays(isLive),
      sandbox: (attemptId, plan) => this.engine.sandbox(attemptId, plan, clock, effect),
    };
    const doorbell = new Doorbell(() => world.ring(this), clock);
    const shim = new Shim({
      folder: this.#folder(effect),
      clock,
      generation,
      docker,
      machine: { bootId: `${this.name} ${this.#boots}`, arch: "x86", cpus, memoryBytes, gpus: [] },
      availableMemory: () => memoryBytes,
      findGpus: async () => [],
      outliveLogin: async () => undefined,
      isShuttingDown: async () => this.isShuttingDown && world.without !== "shutdown",
      isLocal: false,
      onNews: (about) => doorbell.ring(about),
    });
    await Promise.race([shim.start(), died]);
    return { shim, died };
  }

  #crash() {
    this.faults.add("shim crash");
    this.killShim();
  }

  #folder(effect) {
    const files = this.#files;
    const save = (path, state, durable) => {
      const isUnmarked = this.world.without === "marker" && state.step === "starting";
      const text = JSON.stringify(isUnmarked ? { ...state, step: "created", evidence: noEvidence() } : state);
      return effect(() => files.set(path, { text, synced: durable ? text : files.get(path)?.synced }));
    };
    return {
      attemptFolder: (attemptId) => join(LOGS, attemptId),
      attemptIds: () => [...files.keys()].map((path) => basename(dirname(path))),
      load: (path) => files.get(path)?.text,
      save,
      space: () => DISK,
      isBuried: (attemptId) => this.#tombstones.has(attemptId),
      bury: (attemptId) =>
        effect(() => this.#tombstones.add(attemptId) && files.delete(join(LOGS, attemptId, "state.json"))),
      trim() {},
      dropOldTombstones() {},
    };
  }
}
