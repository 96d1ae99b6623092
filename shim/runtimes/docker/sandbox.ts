import { parseImage } from "../../../core/spec/image.ts";
import { SECOND } from "../../../core/units.ts";
import { diskSpace, logAllowance } from "../../host/disk.ts";
import { timing } from "../../timing.ts";
import {
  type Exit,
  Faulted,
  type Measurement,
  NeverStarted,
  type Observer,
  type PullRequest,
  type Sandbox,
  type SecretEnv,
  variablesIn,
} from "../sandbox.ts";
import { containerConfig, containerName, labels, signalNumber } from "./container-config.ts";
import { EngineGone, ignoring } from "./engine.ts";
import { inspectImage } from "./image-info.ts";
import type { Connection } from "./images.ts";
import { containerWrites, inspectContainer, statsOf } from "./inspect.ts";
import { findJobFolders, giveJobFolders } from "./job-folders.ts";
import type { DockerParts } from "./parts.ts";
import { pullFault } from "./pull.ts";
import { ContainerStart } from "./start.ts";
import { lossIn, throwRefusal } from "./start-errors.ts";
import { removeLabelled } from "./strays.ts";
import { ContainerWorkspace } from "./workspace.ts";

/** Asking the engine for figures costs far more than reading a cgroup. */
const STATS_MS = 2 * SECOND;

export class DockerSandbox implements Sandbox {
  readonly workspace: ContainerWorkspace;
  readonly #parts: DockerParts;
  readonly #name: string;
  readonly #start: ContainerStart;
  #stats = { at: 0, measurement: {} };

  constructor(parts: DockerParts) {
    this.#parts = parts;
    this.#name = containerName(parts.attemptId);
    this.#start = new ContainerStart(parts);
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
    const { plan, attemptId, owner, footprint, shmHolder } = this.#parts;
    return this.#withEngine(async ({ engine, facts }) => {
      const image = await inspectImage(engine, plan.image ?? "");
      if (!image) throw new Error(`${plan.image} was removed from the host between its pull and its use.`);
      const stopSignal = signalNumber(image.Config?.StopSignal);
      const cgroupParent = await footprint.assignParent(facts);
      const ipcMode = await shmHolder.create(engine, facts);
      const logBytes = logAllowance(facts.diskPath ? diskSpace(facts.diskPath) : undefined);
      const folders = await findJobFolders(engine, this.#parts, image.Config).catch(throwRefusal);
      const resolvedPlan = { ...plan, workingDir: folders.workingDir };
      const body = containerConfig(resolvedPlan, {
        attemptId,
        owner,
        stopSignal,
        cgroupParent,
        ipcMode,
        sharesGpus: facts.sharesGpus,
        logBytes,
        imageWorkingDir: image.Config?.WorkingDir,
        repoDir: folders.repoDir,
        imageEnv: image.Config?.Env ?? [],
        secretEnv,
      });
      // A conflict is this attempt's own container, made by an earlier try.
      await engine
        .send("POST", "/containers/create", { query: { name: this.#name }, body })
        .catch(ignoring(409))
        .catch(throwRefusal);
      await giveJobFolders(this.workspace, folders).catch(throwRefusal);
    });
  }

  run(observer: Observer): Promise<Exit> {
    return this.#start.run(observer).catch((error) => this.#throwLoss(error));
  }

  resume(observer: Observer): Promise<Exit> {
    return this.#start.resume(observer).catch((error) => this.#throwLoss(error));
  }

  async variables(): Promise<SecretEnv> {
    const { engine } = await this.#parts.connect();
    return variablesIn((await inspectContainer(engine, this.#name)).Config.Env ?? []);
  }

  async signal(kind: "stop" | "kill"): Promise<void> {
    const { engine } = await this.#parts.connect();
    const signal = kind === "kill" ? "9" : ((await inspectContainer(engine, this.#name)).Config.StopSignal ?? "15");
    await engine.send("POST", `/containers/${this.#name}/kill`, { query: { signal } }).catch(ignoring(404, 409));
  }

  async measure(): Promise<Measurement> {
    const { footprint, plan } = this.#parts;
    return { ...(footprint.measure(plan) ?? this.#engineStats()), ...footprint.shm.measure() };
  }

  rulesOutMemoryLimit(): boolean | undefined {
    const { footprint, plan } = this.#parts;
    return footprint.rulesOutMemoryLimit(plan.memoryBytes);
  }

  #engineStats(): Measurement {
    const { connect, clock } = this.#parts;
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
      const isAbsent = error instanceof EngineGone && error.isAbsent;
      if (!isAbsent || this.#start.isUnseen || footprint.pids().length > 0) throw error;
    }
    await footprint.remove();
  }

  #withEngine<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const connecting = this.#parts.connect();
    return connecting.then(work).catch((error) => this.#throwLoss(error));
  }

  /** Turns an error that means a lost engine or a lost container into the attempt's fault. */
  async #throwLoss(error: unknown): Promise<never> {
    // The report of this loss then also says that the host is out of service, so that no retry is sent straight back.
    if (error instanceof EngineGone || error instanceof NeverStarted) await this.#parts.probe();
    const loss = lossIn(error);
    throw loss ? new Faulted(loss) : error;
  }
}
