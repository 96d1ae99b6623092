// Starts a created container at most once, and finds out afterwards whether a start that had no answer took effect.
import { messageOf } from "../../../core/errors.ts";
import { SECOND } from "../../../core/units.ts";
import { timing } from "../../timing.ts";
import { type Exit, Faulted, NeverStarted, type Observer } from "../sandbox.ts";
import { containerName } from "./container-config.ts";
import { EngineGone, ignoring } from "./engine.ts";
import type { Connection } from "./images.ts";
import { type Container, inspectContainer } from "./inspect.ts";
import { attach } from "./output.ts";
import type { DockerParts } from "./parts.ts";
import { lossIn, throwRefusal } from "./start-errors.ts";
import { ContainerWatch } from "./watch.ts";

/** A start that was sent may still be on its way through the engine. */
const LATE_START_MS = 1 * SECOND;

export class ContainerStart {
  /** The container may be running, and this shim has yet to see it. */
  isUnseen = false;
  readonly #parts: DockerParts;
  readonly #name: string;

  constructor(parts: DockerParts) {
    this.#parts = parts;
    this.#name = containerName(parts.attemptId);
  }

  async run(observer: Observer): Promise<Exit> {
    const { footprint, shmHolder } = this.#parts;
    const { connection, container, output, hasHolder } = await this.#prepare().catch((error) => {
      throw new NeverStarted(lossIn(error) ?? { kind: "internal", detail: messageOf(error) });
    });
    const watch = new ContainerWatch(this.#parts, observer);
    const starting = new AbortController();
    if (container.HostConfig.CgroupParent && !hasHolder)
      void footprint.catchShm(container.Id, connection.facts.cpus, starting.signal);
    try {
      await connection.engine.send("POST", `/containers/${this.#name}/start`).finally(() => starting.abort());
    } catch (error) {
      output.destroy();
      if (error instanceof EngineGone) {
        await watch.noteOutage(connection, error);
        return this.#pickUp(watch, true);
      }
      if (/OOM-killed/i.test(String(error))) observer.oom("engine_flag", 1);
      throwRefusal(error);
    }
    if (connection.facts.sharesKernel) footprint.countEarlyKills(container.Id);
    // A holder that cannot be removed now goes with the job's own container.
    if (hasHolder) shmHolder.remove(connection.engine).catch(() => {});
    return watch.untilExit(connection, container, output);
  }

  resume(observer: Observer): Promise<Exit> {
    return this.#pickUp(new ContainerWatch(this.#parts, observer), false);
  }

  /** All that comes before the start. */
  async #prepare() {
    const { connect, footprint, shmHolder } = this.#parts;
    const connection = await connect();
    const { engine } = connection;
    const container = await inspectContainer(engine, this.#name);
    const hasHolder = container.HostConfig.IpcMode.startsWith("container:");
    if (hasHolder) await shmHolder.open(engine);
    // An older shim may have created the container, with no holder and no parent, before this shim made them for it.
    if (!hasHolder && footprint.shm.isOpen) {
      footprint.shm.close();
      await shmHolder.remove(engine);
    }
    if (!container.HostConfig.CgroupParent) footprint.releaseParent();
    return { connection, container, hasHolder, output: await attach(engine, this.#name) };
  }

  /** Takes over from a start whose answer was never seen, because the engine or the last shim went away. */
  async #pickUp(watch: ContainerWatch, lostEngine: boolean): Promise<Exit> {
    this.isUnseen = true;
    let { connection, container } = await this.#inspectWhenEngineAnswers();
    if (container.State.Status === "created") {
      await this.#parts.clock.sleep(LATE_START_MS);
      ({ connection, container } = await this.#inspectWhenEngineAnswers());
    }
    this.isUnseen = false;
    // Without force, only a container that is not running can be removed. Once it is gone, it never will run.
    const remove = () => connection.engine.send("DELETE", `/containers/${this.#name}`, { query: { v: true } });
    if (container.State.Status === "created" && (await remove().then(() => true, ignoring(409)))) {
      const isNewEngine = lostEngine || connection.daemon.startedAfter(container.Created, this.#parts.clock.now());
      throw isNewEngine ? this.#afterBrokenStart(container) : new NeverStarted();
    }
    return watch.untilExit(connection, container);
  }

  /** An engine records a start only after it has made it. So after a crash, a container that is "created" may have run. */
  #afterBrokenStart({ HostConfig }: Container): Faulted {
    const fault = (detail: string) => ({ kind: "lost", cause: "engine", detail }) as const;
    return HostConfig.CgroupParent && this.#parts.footprint.showsNoRun()
      ? new NeverStarted(fault("the engine stopped answering before it had started the command"))
      : new Faulted(
          fault(
            "the engine stopped answering in the middle of the start, so Berth does not know whether the command ran",
          ),
        );
  }

  /** An engine that is away may have left the container running, and only that engine can say. */
  async #inspectWhenEngineAnswers(): Promise<{ connection: Connection; container: Container }> {
    const { clock, connect } = this.#parts;
    for (const deadline = clock.now() + timing.engineReturnMs.liveRestore; ; await clock.sleep(SECOND)) {
      try {
        const connection = await connect();
        return { connection, container: await inspectContainer(connection.engine, this.#name) };
      } catch (error) {
        this.isUnseen = error instanceof EngineGone;
        if (!this.isUnseen || clock.now() >= deadline) throw error;
      }
    }
  }
}
