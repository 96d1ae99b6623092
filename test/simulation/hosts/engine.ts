// An engine, as a runtime sees it. As Docker does, it runs a container again that is started again.
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { GiB, SECOND } from "../../../core/units.ts";
import { Faulted, NeverStarted, NotRemoved } from "../../../shim/runtimes/sandbox.ts";
import { courseOf, LINE_BYTES, lineOf, linesBy, timeOfLine, writtenBy } from "./program.ts";

const ENGINE_LOST = { kind: "lost", cause: "engine", detail: "it was restarted" };

/** What the registry answers for each image that cannot be pulled. */
const PULL_FAULTS = {
  missing: "not_found",
  private: "denied",
  foreign: "platform",
  huge: "no_space",
  down: "registry",
};

const PROGRESS_MS = 500;
const SPARE_BYTES = 5 * GiB;

export class SimulatedEngine {
  containers = new Map();
  #awayUntil = 0;

  constructor(world, machine) {
    Object.assign(this, { world, machine });
  }

  get running() {
    return [...this.containers.values()].filter(({ exit }) => exit && exit.at > this.world.time.now());
  }

  get writtenBytes() {
    return [...this.containers.values()].reduce(
      (sum, container) => sum + writtenBy(container, this.world.time.now()),
      0,
    );
  }

  get isAway() {
    return this.world.time.now() < this.#awayUntil;
  }

  percentBusy(gpuId) {
    const { job, plan, startedAt } = this.running.find((container) => container.plan.gpus.includes(gpuId)) ?? {};
    if (!job) return 0;
    return gpuId === plan.gpus.at(-1) && this.world.time.now() >= startedAt + job.busySeconds * SECOND ? 3 : 90;
  }

  /** Its connection to another node has broken. */
  failOfPeer(container) {
    if (this.running.includes(container)) this.#end(container, "peer", 1);
  }

  killAll() {
    for (const container of this.running) this.#end(container, "host", 137);
  }

  /** Sends each job its stop signal, as a shutdown does. Every job traps that signal, and exits with 0. */
  stopAll() {
    for (const container of this.running) this.#end(container, "host", 0);
  }

  restart(awayMs) {
    this.machine.meet("engine restart", awayMs);
    for (const container of this.running) container.isLost = true;
    this.stopAll();
    this.#awayUntil = this.world.time.now() + awayMs;
  }

  removeStrays(isLive) {
    for (const attemptId of this.containers.keys()) if (!isLive(attemptId)) this.containers.delete(attemptId);
  }

  sandbox(attemptId, plan, clock, effect) {
    const { world, machine, containers } = this;
    const job = world.audit.jobsById.get(plan.env.BERTH_JOB_ID) ?? world.jobs[plan.env.JOB];
    const own = () => containers.get(attemptId);
    const create = (secretEnv) => {
      if (job.hasNoShell) throw new Faulted({ kind: "no_executable", executable: "/bin/sh", detail: "no such file" });
      if (own()) return;
      const container = { attemptId, job, machine, plan, env: { ...plan.env, ...secretEnv }, files: {} };
      containers.set(attemptId, container);
      world.audit.sawCreate(container);
    };
    return {
      diskPath() {},
      workspace: this.#workspace(own, effect),
      // Figures of a real job's length, since they are most of its record.
      measure: async () => ({
        memoryBytes: plan.memoryBytes / 2 + 4096,
        cpuSeconds: (clock.now() / SECOND) * 0.87,
        shmBytes: job.fillsShm ? plan.shmBytes : undefined,
      }),
      rulesOutMemoryLimit: () => !!own()?.isKilledByHost,
      writes: async () => ({ bytes: writtenBy(own() ?? {}, clock.now()) }),
      pull: (request) => this.#pull(job, request, clock),
      create: (secretEnv) => effect(() => create(secretEnv), "engine"),
      run: async (observer) => {
        await effect(() => this.#start(own()), "engine");
        return watch(own(), observer, clock);
      },
      async resume(observer) {
        if (!own()?.exit) throw new NeverStarted();
        return watch(own(), observer, clock);
      },
      variables: async () => own().env,
      signal: (kind) => effect(() => this.#signal(own(), kind)),
      remove: async () => {
        await effect(() => {
          this.#signal(own(), "kill");
          containers.delete(attemptId);
        });
        if (world.faults.strikes("undeletable files")) throw new NotRemoved("a file could not be deleted");
      },
    };
  }

  async #pull(job, { signal, onProgress }, clock) {
    const { chance, latencies } = this.world;
    const totalMs = job.pullSeconds * SECOND;
    for (let doneMs = 0; doneMs < totalMs && !signal.aborted; doneMs += PROGRESS_MS) {
      onProgress({ doneBytes: doneMs, totalBytes: totalMs, layers: 1, layersDone: 0 });
      await clock.sleep(PROGRESS_MS, signal);
    }
    if (totalMs === 0) await clock.sleep(chance.between(...latencies.pull), signal);
    signal.throwIfAborted();
    const cause = job.image === "busy" && job.pulls++ < 2 ? "rate_limited" : PULL_FAULTS[job.image];
    if (cause) throw new Faulted({ kind: "pull", cause, tries: 1, detail: cause });
  }

  #start(container) {
    if (this.isAway) throw new NeverStarted(ENGINE_LOST);
    const { job, plan } = container;
    const now = this.world.time.now();
    // No job here fills a disk, since the shim's watch on one needs a real disk.
    const takenBytes = [...this.containers.values()].reduce((sum, { bytesToWrite = 0 }) => sum + bytesToWrite, 0);
    Object.assign(container, {
      startedAt: now,
      ...courseOf(job, plan.memoryBytes, now),
      bytesToWrite: Math.min(job.writesGiB * GiB, Math.max(0, this.machine.diskBytes - takenBytes - SPARE_BYTES)),
      ended: new AbortController(),
    });
    this.world.audit.sawStart(container);
  }

  #signal(container, kind) {
    if (!this.running.includes(container)) return;
    this.world.audit.sawSignal(container, kind);
    container.signalledAt ??= this.world.time.now();
    if (kind === "kill" || !container.job.ignoresStop) this.#end(container, "signal", kind === "kill" ? 137 : 143);
    else if (this.world.faults.strikes("shim killed during a grace"))
      void this.world.time.sleep((container.job.graceSeconds * SECOND) / 2).then(() => this.machine.crashShim());
  }

  #end(container, by, exitCode) {
    container.exit = { by, at: this.world.time.now(), exitCode };
    container.ended.abort("ended");
  }

  /** Each archive is one file. A job's output holds the id of the attempt that wrote it. */
  #workspace(own, effect) {
    return {
      async write(path, entries) {
        for await (const { name, body } of entries) {
          const content = body && (await buffer(body)).toString();
          if (body) await effect(() => Object.assign(own().files, { [posix.join(path, name)]: content }), "engine");
        }
      },
      async read(_, onUnreadable) {
        const container = await effect(own, "engine");
        if (!container?.exit || !container.job.makesOutputs) return undefined;
        if (container.job.hasUnreadableOutput) onUnreadable("private", "permission denied");
        const content = Buffer.from(container.attemptId);
        return [{ name: ".", type: "file", mode: 0o644, size: content.length, mtime: new Date(0), body: [content] }];
      },
    };
  }
}

/** Passes a container's lines on, from the first that the shim does not have, and gives its exit. */
async function watch(container, observer, clock) {
  observer.started(container.startedAt);
  const { signal } = container.ended;
  const reportKill = () =>
    container.killedAt <= container.exit.at && observer.oom("engine_event", 1, container.killedAt);
  if (container.killedAt) void clock.sleep(container.killedAt - clock.now()).then(reportKill);
  for (let number = observer.log.taken().stdout / LINE_BYTES; container.job.lineSeconds; number++) {
    await clock.sleep(Math.min(timeOfLine(container, number), container.exit.at) - clock.now(), signal);
    if (number >= linesBy(container, clock.now())) break;
    await observer.log.append({ stream: "stdout", bytes: Buffer.from(lineOf(number)) });
  }
  await clock.sleep(container.exit.at - clock.now(), signal);
  if (container.isLost) throw new Faulted(ENGINE_LOST);
  reportKill();
  return container.exit;
}
