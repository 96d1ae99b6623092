// A host: the real shim, on a disk and an engine that are in memory and outlive it.
import { GiB, SECOND } from "../../../core/units.ts";
import { Doorbell } from "../../../shim/rpc/doorbell.ts";
import { Shim } from "../../../shim/shim.ts";
import { timing } from "../../../shim/timing.ts";
import { never } from "../time.ts";
import { SimulatedEngine } from "./engine.ts";
import { SimulatedStateFolder } from "./state-folder.ts";

const SYSTEM_DISK_BYTES = 8 * GiB;
const SHUTDOWN_MS = 5 * SECOND;

/** The shim's looks at a kernel would be most of a run, and there is no kernel here. */
export function withFewerLooks() {
  const before = { ...timing };
  Object.assign(timing, {
    sampleMs: 30 * SECOND,
    upkeepMs: 30 * SECOND,
    gpusMs: 3600 * SECOND,
    warningsMs: 3600 * SECOND,
  });
  return () => Object.assign(timing, before);
}

export class Machine {
  /** What has been done to it: each fault's kind, and from when until when. */
  history = [];
  isOff = false;
  /** Where a dial fails while the machine cannot be reached. */
  dialFault = "network";
  isShuttingDown = false;
  /** Until then nothing can dial it, though it can still call out. */
  firewalledUntil = 0;
  cutUntil = 0;
  /** What something other than a job has on the disk. */
  othersBytes = 0;
  #generation = 0;
  #boots = 0;
  #shim;

  /** `diskBytes` is what it has free with no jobs. Only an instance has a `market`. */
  constructor(world, { name, fleet, market, cpus, memoryBytes, diskBytes, gpuCount = 0 }) {
    Object.assign(this, { world, name, fleet, market, cpus, memoryBytes, diskBytes });
    this.gpus = Array.from({ length: gpuCount }, (_, index) => `GPU-${index}`);
    this.engine = new SimulatedEngine(world, this);
    this.folder = new SimulatedStateFolder(world, this);
  }

  get isReachable() {
    return !this.isOff && this.world.time.now() >= this.cutUntil;
  }

  get diskSpace() {
    const freeBytes = Math.max(0, this.diskBytes - this.engine.writtenBytes - this.othersBytes);
    return { path: "/", totalBytes: this.diskBytes + SYSTEM_DISK_BYTES, freeBytes, totalInodes: 0, freeInodes: 0 };
  }

  meet(kind, ms = 0) {
    const from = this.world.time.now();
    this.history.push({ kind, from, until: from + ms, hadAttempts: this.folder.attemptIds.length > 0 });
  }

  hasMet(wanted, since = 0) {
    return this.history.some(({ kind, from }) => kind === wanted && from >= since);
  }

  install({ doorbell }) {
    this.doorbell = doorbell;
    return {};
  }

  /** As `shim connect` does, it starts the shim if there is none. It gives nothing if the shim dies. */
  async call(method, params) {
    this.#shim ??= this.#start();
    const { shim, calls } = await this.#shim;
    return new Promise((resolve, reject) => {
      if (!calls) return resolve();
      calls.add(resolve);
      shim
        .handle(method, params)
        .then(resolve, reject)
        .finally(() => calls.delete(resolve));
    });
  }

  cutOff(ms) {
    this.meet("partition", ms);
    this.cutUntil = Math.max(this.cutUntil, this.world.time.now() + ms);
  }

  blockDials(ms) {
    this.meet("blocked dials", ms);
    this.firewalledUntil = Math.max(this.firewalledUntil, this.world.time.now() + ms);
  }

  /** What was not synced to the disk is lost. */
  reboot() {
    this.meet("reboot");
    this.#killShim();
    this.#boots++;
    this.engine.killAll();
    this.folder.loseUnsynced();
  }

  /** An orderly reboot. The jobs get their stop signal while the shim still runs. */
  async shutDown() {
    this.meet("shutdown", SHUTDOWN_MS);
    this.isShuttingDown = true;
    this.engine.stopAll();
    await this.world.time.sleep(SHUTDOWN_MS);
    this.reboot();
    this.isShuttingDown = false;
  }

  crashShim() {
    this.meet("shim crash");
    this.#killShim();
  }

  powerOff() {
    this.isOff = true;
    this.#killShim();
    this.engine.killAll();
  }

  #killShim() {
    this.#generation++;
    this.onShimDeath?.();
    this.#shim = undefined;
  }

  async #start() {
    const { world, engine, cpus, memoryBytes } = this;
    const generation = ++this.#generation;
    this.shimStartedAt = world.time.now();
    const isDead = () => generation !== this.#generation;
    const clock = world.time.of(isDead);
    /** Any write or call of the shim's may be its last. */
    const effect = async (work, of = "disk") => {
      const mayDie = () => (isDead() || (world.faults.strikes("shim crash") && !this.crashShim())) && never();
      await world.pass(of, clock);
      await mayDie();
      const result = work();
      await mayDie();
      return result;
    };
    const docker = {
      get status() {
        return engine.isAway ? { problem: "it is restarting" } : { facts: { arch: "x86", cpus, memoryBytes } };
      },
      images: {
        evictableBytes: () => 0,
        names: () => ["docker.io/library/python:3.13-slim", "docker.io/library/any:latest"],
      },
      probe: async () => {},
      clearUp: async (isLive) => engine.removeStrays(isLive),
      sandbox: (attemptId, plan) => engine.sandbox(attemptId, plan, clock, effect),
    };
    const gpus = this.gpus.map((id) => ({ id, name: "NVIDIA A10G", memoryBytes: 22.5 * GiB }));
    const shim = new Shim({
      folder: this.folder.open(effect, isDead),
      store: world.bucket.clientFor(this, clock),
      clock,
      generation,
      docker,
      machine: { bootId: `${this.name} ${this.#boots}`, arch: "x86", cpus, memoryBytes, gpus },
      availableMemory: () => memoryBytes,
      findGpus: async () => ({
        cards: gpus.map((card) => ({ ...card, percent: engine.percentBusy(card.id), usedBytes: 0 })),
      }),
      outliveLogin: async () => undefined,
      isShuttingDown: async () => this.isShuttingDown && world.without !== "shutdown",
      hostOomKills: () => 0,
      isLocal: false,
      doorbell: new Doorbell((isHeartbeat) => world.ring(this, isHeartbeat), clock),
    });
    /** The calls that are waiting for this shim's answer. */
    const calls = new Set();
    await new Promise((resolve, reject) => {
      this.onShimDeath = () => [resolve, ...calls].map((giveUp) => giveUp());
      shim.start().then(resolve, reject);
    });
    return isDead() ? {} : { shim, calls };
  }
}
