import type { Clock } from "../../core/clock.ts";
import { parseImage } from "../../core/image.ts";
import type { Plan } from "../../core/protocol.ts";
import { SECOND } from "../../core/units.ts";
import { diskSpace, logAllowance } from "../host/disk.ts";
import {
  type Exit,
  Faulted,
  type Measurement,
  NeverStarted,
  type Observer,
  type PullRequest,
  type Sandbox,
  type SecretEnv,
} from "../sandbox.ts";
import { timing } from "../timing.ts";
import { containerConfig, containerName, labels, signalNumber } from "./container-config.ts";
import { EngineError, EngineGone, ignoring } from "./engine.ts";
import type { EngineFacts } from "./facts.ts";
import type { Footprint } from "./footprint.ts";
import { type Connection, type Images, inspectImage } from "./images.ts";
import { containerWrites, inspectContainer, statsOf } from "./inspect.ts";
import { findJobFolders, giveJobFolders } from "./job-folders.ts";
import { attach } from "./output.ts";
import { pullFault } from "./pull.ts";
import { startFault } from "./start-errors.ts";
import { removeLabelled } from "./strays.ts";
import { watchContainer } from "./watch.ts";
import { ContainerWorkspace } from "./workspace.ts";

export interface DockerParts {
  attemptId: string;
  plan: Plan;
  owner: string;
  clock: Clock;
  images: Images;
  footprint: Footprint;
  /** Throws `EngineGone` if there is no engine. */
  connect(): Promise<Connection>;
  /** The last that were known. */
  facts(): EngineFacts | undefined;
}

/** Asking the engine for figures costs far more than reading a cgroup. */
const STATS_MS = 2 * SECOND;
/** A start that the last shim had sent may still be on its way through the engine. */
const LATE_START_MS = 1 * SECOND;

export class DockerSandbox implements Sandbox {
  readonly workspace: ContainerWorkspace;
  readonly #parts: DockerParts;
  readonly #name: string;
  /** It may be running, and this shim has yet to see it. */
  #unseen = false;
  #stats = { at: 0, measurement: {} };

  constructor(parts: DockerParts) {
    this.#parts = parts;
    this.#name = containerName(parts.attemptId);
    this.workspace = new ContainerWorkspace(async () => (await parts.connect()).engine, this.#name);
  }

  diskPath(): string | undefined {
    return this.#parts.facts()?.diskPath;
  }

  pull(request: PullRequest): Promise<void> {
    const { plan, images } = this.#parts;
    const image = parseImage(plan.image ?? "");
    if (!image) throw pullFault("not_found", "that is not an image's name");
    return this.#withEngine(async (connection) => {
      if (plan.diskBytes > 0) await images.evict(connection, ({ freeBytes }) => freeBytes >= plan.diskBytes);
      await images.ensure(connection, image, request);
    });
  }

  create(secretEnv?: SecretEnv): Promise<void> {
    const { plan, attemptId, owner, footprint } = this.#parts;
    return this.#withEngine(async ({ engine, facts }) => {
      const image = await inspectImage(engine, plan.image ?? "");
      if (!image) throw new Error(`${plan.image} was removed from the host between its pull and its use.`);
      const stopSignal = signalNumber(image.Config?.StopSignal);
      const cgroupParent = footprint.parentFor(facts);
      const logBytes = logAllowance(facts.diskPath ? diskSpace(facts.diskPath) : undefined);
      const folders = await findJobFolders(engine, { attemptId, owner, plan, imageConfig: image.Config }).catch(
        refusal,
      );
      const body = containerConfig(
        { ...plan, workingDir: folders.workingDir },
        {
          attemptId,
          owner,
          stopSignal,
          cgroupParent,
          sharesGpus: facts.sharesGpus,
          logBytes,
          imageWorkingDir: image.Config?.WorkingDir,
          imageEnv: image.Config?.Env ?? [],
          secretEnv,
        },
      );
      // A conflict is this attempt's own container, made by an earlier try.
      await engine
        .send("POST", "/containers/create", { query: { name: this.#name }, body })
        .catch(ignoring(409))
        .catch(refusal);
      await giveJobFolders(this.workspace, folders).catch(refusal);
    });
  }

  run(observer: Observer): Promise<Exit> {
    const { footprint } = this.#parts;
    return this.#withEngine(async ({ engine }) => {
      const [container, output] = await Promise.all([inspectContainer(engine, this.#name), attach(engine, this.#name)]);
      const starting = new AbortController();
      if (container.HostConfig.CgroupParent) void footprint.ambush(container.Id, starting.signal);
      try {
        await engine.send("POST", `/containers/${this.#name}/start`);
      } catch (error) {
        output.destroy();
        // With no answer, it may have started.
        if (error instanceof EngineGone) return this.resume(observer);
        if (/OOM-killed/i.test(String(error))) observer.oom("engine_flag", 1);
        refusal(error);
      } finally {
        starting.abort();
      }
      return watchContainer(this.#parts, container, observer, output);
    });
  }

  async resume(observer: Observer): Promise<Exit> {
    const { clock, connect } = this.#parts;
    // An engine that is away may have left the container running, and only it can say.
    this.#unseen = true;
    const deadline = clock.now() + timing.engineReturnMs.liveRestore;
    while (clock.now() < deadline && !(await connect().catch(() => false))) await clock.sleep(SECOND);
    return this.#withEngine(async ({ engine }) => {
      this.#unseen = false;
      let container = await inspectContainer(engine, this.#name);
      if (container.State.Status === "created") {
        await clock.sleep(LATE_START_MS);
        container = await inspectContainer(engine, this.#name);
      }
      // Without force, only a container that is not running can be removed. Once it is gone, it never will run.
      const remove = () => engine.send("DELETE", `/containers/${this.#name}`, { query: { v: true } });
      if (container.State.Status === "created" && (await remove().then(() => true, ignoring(409))))
        throw new NeverStarted();
      return watchContainer(this.#parts, container, observer);
    });
  }

  async signal(kind: "stop" | "kill"): Promise<void> {
    const { engine } = await this.#parts.connect();
    const signal = kind === "kill" ? "9" : ((await inspectContainer(engine, this.#name)).Config.StopSignal ?? "15");
    await engine.send("POST", `/containers/${this.#name}/kill`, { query: { signal } }).catch(ignoring(404, 409));
  }

  async measure(): Promise<Measurement> {
    const { footprint, connect, clock } = this.#parts;
    const seen = footprint.measure();
    if (seen) return seen;
    const stats = this.#stats;
    if (clock.now() - stats.at >= STATS_MS) {
      stats.at = clock.now();
      // Not awaited, so that a slow engine holds up nothing.
      const asked = connect().then(({ engine }) => statsOf(engine, this.#name));
      asked.then(
        (measurement) => Object.assign(stats, { measurement }),
        () => {},
      );
    }
    return stats.measurement;
  }

  async writes(countFiles: boolean) {
    const { connect, footprint } = this.#parts;
    return containerWrites((await connect()).engine, this.#name, footprint.pids(), countFiles);
  }

  async remove(): Promise<void> {
    const { connect, footprint } = this.#parts;
    try {
      const { engine } = await connect();
      await engine
        .send("DELETE", `/containers/${this.#name}`, { query: { force: true, v: true }, timeoutMs: timing.removeMs })
        .catch(ignoring(404));
      await removeLabelled(engine, `${labels.attempt}=${this.#parts.attemptId}`);
    } catch (error) {
      // With no engine and no processes it is dead, and the runtime removes what is left when the engine is back.
      if (!(error instanceof EngineGone && error.isAbsent) || this.#unseen || footprint.pids().length > 0) throw error;
    }
    footprint.remove();
  }

  async #withEngine<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    try {
      return await work(await this.#parts.connect());
    } catch (error) {
      if (error instanceof EngineGone) throw new Faulted({ kind: "lost", cause: "engine", detail: error.message });
      if (!(error instanceof EngineError && error.status === 404)) throw error;
      throw new Faulted({ kind: "lost", cause: "state", detail: "something other than Berth removed its container" });
    }
  }
}

function refusal(error: unknown): never {
  throw error instanceof EngineError ? new Faulted(startFault(error.message)) : error;
}
