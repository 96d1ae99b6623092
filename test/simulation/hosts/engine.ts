// An engine, as a runtime sees it. A job's variables say how long it runs, how often it prints and how it ends. As Docker does, it runs a
// container again that is started again.
import { SECOND } from "../../core/units.ts";
import { Faulted, NeverStarted, NotRemoved } from "../../shim/sandbox.ts";

const pullFault = (cause) => new Faulted({ kind: "pull", cause, tries: 1, detail: cause });

const ENGINE_LOST = { kind: "lost", cause: "engine", detail: "it was restarted" };

export class SimulatedEngine {
  containers = new Map();
  #awayUntil = 0;

  constructor(world, machine) {
    Object.assign(this, { world, machine });
  }

  get running() {
    return [...this.containers.values()].filter(({ exit }) => exit && exit.at > this.world.time.now());
  }

  killAll() {
    for (const container of this.running) this.#end(container, 137);
  }

  get isAway() {
    return this.world.time.now() < this.#awayUntil;
  }

  /** Sends each job its stop signal, as a shutdown does. Every job traps that signal, and exits with 0. */
  stopAll() {
    for (const container of this.running) {
      this.#end(container, 0);
      this.world.audit.sawCutShort(container.attemptId);
    }
  }

  restart(awayMs) {
    for (const container of this.running) container.isLost = true;
    this.stopAll();
    this.#awayUntil = this.world.time.now() + awayMs;
  }

  removeStrays(isLive) {
    for (const attemptId of this.containers.keys()) if (!isLive(attemptId)) this.containers.delete(attemptId);
  }

  sandbox(attemptId, plan, clock, effect) {
    const { world, containers } = this;
    const { SECONDS, ENDING, LINE_SECONDS } = plan.env;
    const own = () => containers.get(attemptId);
    const watch = async (observer) => {
      const container = own();
      observer.started(container.startedAt);
      for (
        ;
        LINE_SECONDS && container.exit.at - clock.now() > LINE_SECONDS * SECOND;
        await clock.sleep(LINE_SECONDS * SECOND)
      )
        await observer.log.append({ stream: "stdout", bytes: Buffer.alloc(100, ".") });
      await clock.sleep(container.exit.at - clock.now(), container.ended.signal);
      if (container.isLost) throw new Faulted(ENGINE_LOST);
      if (container.exit.wasKilled) observer.oom("engine_event", 1, container.exit.at);
      return container.exit;
    };
    return {
      diskPath() {},
      // Figures of a real job's length, since they are most of its record.
      measure: async () => ({ memoryBytes: plan.memoryBytes / 2 + 4096, cpuSeconds: (clock.now() / SECOND) * 0.87 }),
      writes: async () => ({ bytes: 123_456_789 }),
      async pull({ signal }) {
        await clock.sleep(world.chance.between(...world.latencies.pull), signal);
        signal.throwIfAborted();
        if (ENDING === "image_not_found") throw pullFault("not_found");
        if (ENDING === "disk_full") throw pullFault("no_space");
      },
      create: () => effect(() => own() ?? containers.set(attemptId, { attemptId, plan }), "engine"),
      run: async (observer) => {
        await effect(() => {
          if (this.isAway) throw new NeverStarted(ENGINE_LOST);
          const exit = {
            at: clock.now() + SECONDS * SECOND,
            exitCode: { exit_nonzero: 3, oom_killed: 1 }[ENDING] ?? 0,
            wasKilled: ENDING === "oom_killed",
          };
          Object.assign(own(), { startedAt: clock.now(), exit, ended: new AbortController() });
          world.audit.sawStart(attemptId, this.machine);
        }, "engine");
        return watch(observer);
      },
      async resume(observer) {
        if (!own()?.exit) throw new NeverStarted();
        return watch(observer);
      },
      signal: (kind) => effect(() => this.running.includes(own()) && this.#end(own(), kind === "kill" ? 137 : 143)),
      async remove() {
        await effect(() => containers.delete(attemptId));
        if (world.strikes("undeletable files")) throw new NotRemoved("a file could not be deleted");
      },
    };
  }

  #end(container, exitCode) {
    container.exit = { at: this.world.time.now(), exitCode };
    container.ended.abort();
  }
}
