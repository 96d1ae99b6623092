// The agent on each host. It owns what happens there, so that a job outlives the network and the control plane.
import { messageOf } from "../core/errors.ts";
import { pieceName } from "../core/protocol/log-frames.ts";
import {
  hasReached,
  type Method,
  type Params,
  type Plan,
  type Report,
  type Result,
} from "../core/protocol/protocol.ts";
import type { StoreClient } from "../transfer/http.ts";
import { Attempt, type AttemptContext } from "./attempt/attempt.ts";
import { type AttemptState, loadState, type News, newState } from "./attempt/journal.ts";
import { SharedInputs } from "./files/shared-inputs.ts";
import { TransferRequests } from "./files/transfer-requests.ts";
import { DiskWatch } from "./host/disk-watch.ts";
import { Monitor, type MonitorOptions } from "./host/monitor.ts";
import { Remains } from "./host/remains.ts";
import type { Doorbell } from "./rpc/doorbell.ts";
import { pageOf } from "./rpc/report-page.ts";
import type { Runtime } from "./runtimes/sandbox.ts";
import { timing } from "./timing.ts";
import { Waiters } from "./waiters.ts";

export interface ShimOptions extends MonitorOptions {
  /** Rises with each start of the shim. */
  generation: number;
  process: Runtime;
  store: StoreClient;
  isShuttingDown(): Promise<boolean>;
  hostOomKills(): number | undefined;
  /** Absent in local mode, whose control plane keeps a sync waiting instead. */
  doorbell?: Doorbell;
  exit(): void;
}

const SEQUENCE_PER_GENERATION = 2 ** 32;

type Answering = Exclude<Method, "forget" | "exit">;
type Handlers = { [M in Method]: (params: Params<M>) => Promise<M extends Answering ? Result<M> : unknown> };

export class Shim {
  readonly #options: ShimOptions;
  readonly #context: Omit<AttemptContext, "announce">;
  readonly #monitor: Monitor;
  readonly #attempts = new Map<string, Attempt>();
  readonly #remains = new Remains();
  readonly #diskWatches = new Map<string, DiskWatch>();
  /** Orders whose answers will carry their attempts' news. */
  readonly #waiting = new Set<{ attemptId: string }>();
  /** The sequence number of the last report of each attempt that an order's answer has carried. */
  readonly #carriedSeq = new WeakMap<Attempt, number>();
  readonly #waiters: Waiters;
  #seq: number;
  /** The sequence number of the last news that was about the host, and not about one attempt. */
  #hostSeq: number;

  constructor(options: ShimOptions) {
    const { folder, clock, machine, docker, process, store, generation, isShuttingDown, hostOomKills } = options;
    this.#options = options;
    this.#waiters = new Waiters(clock);
    this.#seq = generation * SEQUENCE_PER_GENERATION;
    this.#hostSeq = this.#seq;
    this.#monitor = new Monitor(options, {
      isLive: (attemptId) => this.#attempts.get(attemptId)?.image !== undefined,
      hasLeftover: () => [...this.#attempts.values()].some(({ isLeftover }) => isLeftover),
      reservedBytesWritten: () => [...this.#attempts.values()].reduce((sum, one) => sum + one.reservedBytesWritten, 0),
      remains: this.#remains,
      trimSharedInputs: () =>
        this.#context.sharedInputs.trim((sha256) => [...this.#attempts.values()].some((one) => one.hasInput(sha256))),
    });
    this.#context = {
      folder,
      clock,
      bootId: machine.bootId,
      transfers: new TransferRequests(clock, () => this.#announceForHost()),
      store,
      sharedInputs: new SharedInputs(folder, clock),
      runtimes: { docker, process },
      remains: this.#remains,
      gpus: this.#monitor.gpus,
      isShuttingDown,
      hostOomKills,
      diskWatch: (path) => {
        const watch = this.#diskWatches.get(path) ?? new DiskWatch(path, clock);
        this.#diskWatches.set(path, watch);
        return watch;
      },
    };
  }

  /** Picks up what an earlier shim left, and begins to look after the host. */
  async start(): Promise<void> {
    const { folder, docker, machine, doorbell } = this.#options;
    docker.images.inUse = () => [...this.#attempts.values()].flatMap(({ image }) => image ?? []);
    await Promise.all([this.#monitor.lookAround(), this.#monitor.checkLogin()]);
    for (const attemptId of folder.attemptIds()) {
      const state = loadState(folder, attemptId);
      if (folder.isBuried(attemptId)) await this.#bury(attemptId, () => folder.bury(attemptId));
      else if (state) this.#add(attemptId, state).recover();
      else if (!folder.discardIfNeverSaved(attemptId)) this.#lose(attemptId, newState(machine.bootId), "run");
    }
    this.#monitor.start(() => this.#announceForHost());
    void doorbell?.keepSendingHeartbeats(() => this.#attempts.size > 0);
  }

  async handle<M extends Method>(method: M, params: Params<M>): Promise<unknown> {
    return (await this.#handlers[method](params)) ?? {};
  }

  readonly #handlers: Handlers = {
    sync: (since) => this.#sync(since),
    pull: ({ plan, pullTry, auth, ...order }) =>
      this.#carryOut(
        order,
        () => (this.#attempts.get(order.attemptId) ?? this.#admit(order.attemptId, plan)).pull(pullTry, auth),
        ({ stage, pull }) => hasReached(stage, "pulled") || pull.failures >= pullTry,
      ),
    create: ({ secretEnv, masked, ...order }) =>
      this.#carryOut(
        order,
        () => this.#known(order.attemptId, "create")?.create(secretEnv, masked),
        ({ stage }) => hasReached(stage, "created"),
      ),
    start: (order) =>
      this.#carryOut(
        order,
        () => this.#known(order.attemptId, "run")?.start(),
        ({ stage }) => hasReached(stage, "running"),
      ),
    stop: ({ attemptId, force }) => this.#interrupt(attemptId, "user", force),
    vacate: ({ attemptId }) => this.#interrupt(attemptId, "spot", false),
    readLog: async ({ attemptId, from, to }) =>
      this.#attempts.get(attemptId)?.log.read(from, to) ?? { from, data: Buffer.alloc(0) },
    sendLog: async ({ attemptId, to, form }) => {
      const log = this.#attempts.get(attemptId)?.log;
      if (!log) return { from: to };
      const signal = AbortSignal.timeout(timing.sendLogMs);
      return log
        .send(to, (start, end, frames) => this.#options.store.post(form, pieceName(start, end), frames, signal))
        .then(
          (from) => ({ from }),
          (error) => ({ from: log.range.from, error: messageOf(error) }),
        );
    },
    peekLog: async ({ attemptId, from, isLive }) =>
      this.#attempts.get(attemptId)?.log.peek(from, isLive) ?? { data: Buffer.alloc(0), isAtEnd: false },
    errands: (exchange) => this.#context.transfers.exchange(exchange),
    forget: async ({ attemptId }) => {
      const attempt = this.#attempts.get(attemptId);
      if (!attempt?.report().dead) return;
      await this.#bury(attemptId, () => attempt.bury());
      this.#attempts.delete(attemptId);
    },
    exit: async () => {
      // After a rollback the next shim is that of release 0.1.0, which gives up an attempt whose first write was cut short.
      const areAllSaved = () => [...this.#attempts.values()].every((attempt) => attempt.report().seq > 0);
      await this.#waiters.until(areAllSaved, timing.firstWriteMs);
      for (const attempt of this.#attempts.values()) attempt.suspend();
      this.#options.exit();
    },
  };

  async #carryOut(
    order: { attemptId: string; waitMs?: number },
    begin: () => Promise<void> | undefined,
    isDone: (report: Report) => boolean,
  ): Promise<Result<"start">> {
    if (this.#isForgotten(order.attemptId)) return { isForgotten: true };
    const { clock, doorbell } = this.#options;
    const until = clock.now() + (order.waitMs ?? 0);
    if (order.waitMs) this.#waiting.add(order);
    try {
      await begin();
      const attempt = order.waitMs ? this.#attempts.get(order.attemptId) : undefined;
      if (!attempt) return {};
      await this.#waiters.until(() => isDone(attempt.report()), until - clock.now());
      const report = attempt.report();
      this.#carriedSeq.set(attempt, report.seq);
      if (report.stage !== "ended") return { report };
      doorbell?.ring("state");
      return {};
    } finally {
      this.#waiting.delete(order);
    }
  }

  async #interrupt(attemptId: string, by: "user" | "spot", force: boolean): Promise<Result<"stop">> {
    if (this.#isForgotten(attemptId)) return { isForgotten: true };
    await (this.#attempts.get(attemptId) ?? this.#admit(attemptId)).interrupt(by, force);
    return {};
  }

  #isForgotten(attemptId: string): boolean {
    return !this.#attempts.has(attemptId) && this.#options.folder.isBuried(attemptId);
  }

  async #sync({ cursor, waitMs, page }: Params<"sync">): Promise<Result<"sync">> {
    const since = cursor > this.#seq ? 0 : cursor;
    // A later page does not answer a ring, which may be about an attempt on an earlier page.
    if (!page?.after) {
      if (since === 0) await this.#monitor.lookAround();
      else await this.#waiters.until(() => this.#hostSeq > since || this.#reportsSince(since).length > 0, waitMs);
      this.#options.doorbell?.heard();
    }
    return {
      cursor: this.#seq,
      health: this.#monitor.health(),
      ...pageOf(this.#reportsSince(since), page),
      hasErrands: this.#context.transfers.any,
    };
  }

  /** A sync that goes on from a cursor leaves out what an order's answer carries, which would only be recorded twice. */
  #reportsSince(cursor: number): Report[] {
    return [...this.#attempts.values()].flatMap((attempt) => {
      if (!attempt.changedSince(cursor)) return [];
      const report = attempt.report();
      const { attemptId, seq, stage, log } = report;
      const needsSync = cursor === 0 || stage === "ended" || log.from < log.to;
      const goesWithOrder = this.#isCarried(attemptId) || seq === this.#carriedSeq.get(attempt);
      return needsSync || !goesWithOrder ? report : [];
    });
  }

  #announce(about: News): number {
    this.#options.doorbell?.ring(about);
    this.#waiters.checkAll();
    return ++this.#seq;
  }

  #announceForHost(): void {
    this.#hostSeq = this.#announce("state");
  }

  #isCarried(attemptId: string): boolean {
    return [...this.#waiting].some((order) => order.attemptId === attemptId);
  }

  #add(attemptId: string, state: AttemptState): Attempt {
    const announce = (about: News = "state") => this.#announce(this.#isCarried(attemptId) ? "quiet" : about);
    const attempt = new Attempt(attemptId, state, { ...this.#context, announce });
    this.#attempts.set(attemptId, attempt);
    return attempt;
  }

  /** An attempt is forgotten once it has its tombstone, even if some of its files could not be deleted. */
  async #bury(attemptId: string, bury: () => Promise<void>): Promise<void> {
    await bury().catch((error) => {
      if (!this.#options.folder.isBuried(attemptId)) throw error;
      this.#remains.add(attemptId, error, bury);
    });
  }

  #admit(attemptId: string, plan?: Plan): Attempt {
    const { machine, isLocal } = this.#options;
    if (plan?.runtime === "process" && !isLocal) throw new Error("This host does not offer the process runtime.");
    return this.#add(attemptId, newState(machine.bootId, plan));
  }

  /** An attempt that is told to go on, and that this shim has no trace of, may already have run. */
  #known(attemptId: string, phase: "create" | "run"): Attempt | undefined {
    const attempt = this.#attempts.get(attemptId);
    if (!attempt) this.#lose(attemptId, newState(this.#options.machine.bootId), phase);
    return attempt;
  }

  #lose(attemptId: string, state: AttemptState, phase: "create" | "run"): void {
    state.evidence.phase = phase;
    this.#add(attemptId, state).fail({ kind: "lost", cause: "state", detail: "the shim's record of it is gone" });
  }
}
