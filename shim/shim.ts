// The agent on each host. It owns what happens there, so that a job outlives the network and the control plane.
import type { Clock } from "../core/clock.ts";
import { type Health, LEFTOVER, type Method, type Params, type Plan, type Result } from "../core/protocol.ts";
import { Attempt, type AttemptContext } from "./attempt/attempt.ts";
import { type AttemptState, loadState, type News, newState } from "./attempt/journal.ts";
import type { DockerRuntime } from "./docker/runtime.ts";
import { diskSpace, tooFull } from "./host/disk.ts";
import { DiskWatch } from "./host/disk-watch.ts";
import type { Machine } from "./host/machine.ts";
import type { StateFolder } from "./host/state-folder.ts";
import type { Runtime } from "./sandbox.ts";
import { timing } from "./timing.ts";

export interface ShimOptions {
  folder: StateFolder;
  clock: Clock;
  machine: Machine;
  /** Rises with each start of the shim. */
  generation: number;
  docker: DockerRuntime;
  process: Runtime;
  /** The process runtime has no isolation, so only the user's own machine offers it. */
  isLocal: boolean;
  onNews(about: News): void;
  exit(): void;
}

const SEQUENCE_PER_GENERATION = 2 ** 32;

type Handlers = { [M in Method]: (params: Params<M>) => Promise<M extends "sync" | "readLog" ? Result<M> : unknown> };

export class Shim {
  readonly #options: ShimOptions;
  readonly #context: AttemptContext;
  readonly #attempts = new Map<string, Attempt>();
  readonly #diskWatches = new Map<string, DiskWatch>();
  #seq: number;
  #news = new AbortController();
  #writeProblem: string | undefined;
  #standing = "";

  constructor(options: ShimOptions) {
    const { folder, clock, machine, docker, process, generation } = options;
    this.#options = options;
    this.#seq = generation * SEQUENCE_PER_GENERATION;
    this.#context = {
      folder,
      clock,
      bootId: machine.bootId,
      runtimes: { docker, process },
      announce: (about) => this.#announce(about),
      diskWatch: (path) => {
        const watch = this.#diskWatches.get(path) ?? new DiskWatch(path, clock);
        this.#diskWatches.set(path, watch);
        return watch;
      },
    };
  }

  /** Picks up what an earlier shim left, and begins to look after the host. */
  async start(): Promise<void> {
    const { folder, docker, machine } = this.#options;
    docker.images.inUse = () => [...this.#attempts.values()].flatMap(({ image }) => image ?? []);
    await docker.probe();
    for (const attemptId of folder.attemptIds()) {
      const state = loadState(folder, attemptId);
      if (folder.isBuried(attemptId)) await folder.bury(attemptId);
      else if (state) this.#add(attemptId, state).recover();
      else this.#lose(attemptId, newState(machine.bootId), "run");
    }
    this.#writeProblem = folder.trim();
    void this.#tend();
  }

  async handle<M extends Method>(method: M, params: Params<M>): Promise<unknown> {
    return (await this.#handlers[method](params)) ?? {};
  }

  readonly #handlers: Handlers = {
    sync: (since) => this.#sync(since),
    pull: async ({ attemptId, plan, pullTry, auth }) => {
      await (this.#attempts.get(attemptId) ?? this.#admit(attemptId, plan))?.pull(pullTry, auth);
    },
    create: async ({ attemptId }) => this.#known(attemptId, "create")?.create(),
    start: async ({ attemptId }) => this.#known(attemptId, "run")?.start(),
    stop: async ({ attemptId, force }) => {
      await (this.#attempts.get(attemptId) ?? this.#admit(attemptId))?.interrupt("user", force);
    },
    readLog: async ({ attemptId, from, to }) => ({
      data: this.#attempts.get(attemptId)?.log.read(from, to).toString("base64") ?? "",
    }),
    forget: async ({ attemptId }) => {
      const attempt = this.#attempts.get(attemptId);
      if (!attempt?.report().dead) return;
      await attempt.bury();
      this.#attempts.delete(attemptId);
    },
    exit: async () => {
      for (const attempt of this.#attempts.values()) attempt.suspend();
      this.#options.exit();
    },
  };

  async #sync({ cursor, waitMs }: Params<"sync">): Promise<Result<"sync">> {
    const { clock } = this.#options;
    if (cursor === 0) await this.#lookAround();
    else if (cursor === this.#seq) await clock.sleep(waitMs, this.#news.signal);
    const since = cursor > this.#seq ? 0 : cursor;
    const changed = [...this.#attempts.values()].filter((attempt) => attempt.changedSince(since));
    return { cursor: this.#seq, health: this.#health(), reports: changed.map((attempt) => attempt.report()) };
  }

  async #lookAround(): Promise<void> {
    this.#writeProblem = this.#options.folder.trim();
    await this.#options.docker.probe();
  }

  #announce(about: News = "state"): number {
    this.#options.onNews(about);
    const waiting = this.#news;
    this.#news = new AbortController();
    waiting.abort();
    return ++this.#seq;
  }

  #add(attemptId: string, state: AttemptState): Attempt {
    const attempt = new Attempt(attemptId, state, this.#context);
    this.#attempts.set(attemptId, attempt);
    return attempt;
  }

  #admit(attemptId: string, plan?: Plan): Attempt | undefined {
    const { folder, machine, isLocal } = this.#options;
    if (plan?.runtime === "process" && !isLocal) throw new Error("This host does not offer the process runtime.");
    return folder.isBuried(attemptId) ? undefined : this.#add(attemptId, newState(machine.bootId, plan));
  }

  /** An attempt that is told to go on, and that this shim has no trace of, may already have run. */
  #known(attemptId: string, phase: "create" | "run"): Attempt | undefined {
    const { folder, machine } = this.#options;
    const attempt = this.#attempts.get(attemptId);
    if (!attempt && !folder.isBuried(attemptId)) this.#lose(attemptId, newState(machine.bootId), phase);
    return attempt;
  }

  #lose(attemptId: string, state: AttemptState, phase: "create" | "run"): void {
    state.evidence.phase = phase;
    this.#add(attemptId, state).fail({ kind: "lost", cause: "state", detail: "the shim's record of it is gone" });
  }

  #health(): Health {
    const { machine, docker, folder, isLocal } = this.#options;
    const { facts, problem: engineProblem } = docker.status;
    const disk = (facts?.diskPath && diskSpace(facts.diskPath)) || folder.space();
    const leftover = [...this.#attempts.values()].some(({ isLeftover }) => isLeftover);
    const problems = [
      ["engine", !isLocal && engineProblem && `it has no Docker engine: ${engineProblem}`],
      ["disk", tooFull(disk) ?? tooFull(folder.space()) ?? this.#writeProblem],
      ["leftover", leftover && LEFTOVER],
    ] as const;
    const [problem] = problems.flatMap(([kind, message]) => (message ? [{ kind, message }] : []));
    return {
      ...machine,
      // On macOS the engine's are a virtual machine's.
      ...(facts && { arch: facts.arch, cpus: facts.cpus, memoryBytes: facts.memoryBytes }),
      disk,
      evictableBytes: docker.images.evictableBytes(),
      images: docker.images.names(),
      runtimes: [...(facts ? (["docker"] as const) : []), ...(isLocal ? (["process"] as const) : [])],
      engineProblem,
      problem,
    };
  }

  async #tend(): Promise<never> {
    const { clock, docker, folder } = this.#options;
    for (let round = 0; ; round++) {
      try {
        await docker.tend((attemptId) => this.#attempts.get(attemptId)?.image !== undefined);
        this.#writeProblem = folder.trim();
        if (round % 1000 === 0) folder.dropOldTombstones(clock.now());
        const { problem, runtimes } = this.#health();
        const standing = JSON.stringify([problem?.kind, runtimes]);
        if (standing !== this.#standing) this.#announce();
        this.#standing = standing;
      } catch (error) {
        console.error("Could not tend the host:", error);
      }
      await clock.sleep(timing.tendMs);
    }
  }
}
