// Runs a job's image through the Docker Engine API.
import type { Clock } from "../../../core/clock.ts";
import { messageOf } from "../../../core/errors.ts";
import type { Plan } from "../../../core/protocol/protocol.ts";
import type { Cgroups } from "../../host/cgroup.ts";
import { underPressure } from "../../host/disk.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import { timing } from "../../timing.ts";
import type { Runtime, Sandbox } from "../sandbox.ts";
import type { EngineAddress } from "./address.ts";
import { ContainerCgroups } from "./container-cgroups.ts";
import { labels } from "./container-config.ts";
import { Daemon } from "./daemon.ts";
import { Engine, EngineGone } from "./engine.ts";
import { type EngineFacts, engineFacts } from "./facts.ts";
import { Footprint } from "./footprint.ts";
import { type Connection, Images } from "./images.ts";
import { ParentCgroups } from "./parent-cgroups.ts";
import { DockerSandbox } from "./sandbox.ts";
import { ShmHolder } from "./shm-holder.ts";
import { removeLabelled } from "./strays.ts";

export interface DockerOptions {
  findEngine(): EngineAddress;
  /** Labels this shim's containers apart from any other's on the same engine. */
  owner: string;
  /** The cgroup under which containers' parents go, if the host's owner has chosen one. */
  cgroupRoot: string | undefined;
  /** The shim's own user and group. */
  user: { uid: number; gid: number };
  pullStallMs: number;
  folder: StateFolder;
  cgroups: Cgroups;
  clock: Clock;
}

/** A busy engine can miss a ping, and is not gone for that. */
const SLOW_PINGS = 6;

export class DockerRuntime implements Runtime {
  readonly images: Images;
  readonly #options: DockerOptions;
  readonly #containers: ContainerCgroups;
  readonly #parents: ParentCgroups;
  readonly #starts = new Set<string>();
  #connection: Connection | undefined;
  #factsReadAt = 0;
  #answeredAt = Number.NEGATIVE_INFINITY;
  #problem: string | undefined = "it has not been looked for yet";
  #cause: unknown;
  #slowPings = 0;
  #probing: Promise<void> | undefined;
  #sweepAt = 0;

  constructor(options: DockerOptions) {
    this.#options = options;
    this.#containers = new ContainerCgroups(options.cgroups);
    this.#parents = new ParentCgroups(options);
    this.images = new Images(options.folder, options.clock, options.pullStallMs);
  }

  /** `isExpected` says that the engine answered a short while ago, so that it may only be restarting. */
  get status(): { facts?: EngineFacts; problem?: string; isExpected?: boolean } {
    if (!this.#problem) return { facts: this.#connection?.facts };
    return {
      problem: this.#problem,
      isExpected: this.#options.clock.now() - this.#answeredAt < timing.engineExpectedMs,
    };
  }

  /** Brings `status` up to date. */
  probe(): Promise<void> {
    this.#probing ??= this.#probe().finally(() => {
      this.#probing = undefined;
    });
    return this.#probing;
  }

  /** Removes this shim's containers that belong to no live attempt, and images where space is short. */
  async clearUp(isLive: (attemptId: string) => boolean): Promise<void> {
    const connection = this.#problem ? undefined : this.#connection;
    if (!connection) return;
    if (this.#options.clock.now() - this.#factsReadAt >= timing.engineFactsMs) await this.#readFacts();
    const isSweepDue = this.#options.clock.now() >= this.#sweepAt;
    if (isSweepDue) await this.#removeStrays(connection.engine, isLive);
    if (connection.facts.diskPath) await this.images.evict(connection, (space) => !underPressure(space));
    if (isSweepDue) await this.images.updatePrivateImages(connection);
  }

  async removeEverything(): Promise<void> {
    await this.probe();
    const mayHaveLeftSome = this.images.names().length > 0 || this.#options.folder.attemptIds().length > 0;
    if (this.#problem && mayHaveLeftSome) throw new Error(`its Docker engine is unavailable: ${this.#problem}`);
    await this.clearUp(() => false);
    if (!this.#problem && this.#connection) await this.images.evict(this.#connection);
  }

  sandbox(attemptId: string, plan: Plan): Sandbox {
    const { owner, user, clock } = this.#options;
    const footprint = this.#footprint(attemptId);
    return new DockerSandbox({
      attemptId,
      plan,
      owner,
      clock,
      images: this.images,
      footprint,
      shmHolder: new ShmHolder({ attemptId, owner, plan, user }, footprint.shm),
      connect: () => this.#connect(),
      probe: () => this.probe(),
      facts: () => this.#connection?.facts,
    });
  }

  async #connect(): Promise<Connection> {
    if (this.#problem || this.#connection?.daemon.isReplaced()) await this.probe();
    if (this.#problem || !this.#connection) throw new EngineGone(this.#problem, { cause: this.#cause });
    // The probe that was under way may have been the last engine's.
    if (this.#connection.daemon.isReplaced()) return this.#connect();
    return this.#connection;
  }

  #footprint(attemptId: string): Footprint {
    const { cgroups, clock } = this.#options;
    return new Footprint({
      attemptId,
      cgroups,
      containers: this.#containers,
      parents: this.#parents,
      starts: this.#starts,
      clock,
    });
  }

  /** A new engine can have other settings, and some change without a restart. So the facts are read again. */
  async #readFacts(): Promise<void> {
    const address = this.#options.findEngine();
    const engine = new Engine(address);
    await engine.negotiate();
    // Only now, since with socket activation the first call is what starts the engine.
    const daemon = new Daemon(address);
    if (this.#connection?.daemon.isReplaced()) this.#sweepAt = 0;
    this.#connection = { engine, daemon, facts: await engineFacts(engine) };
    this.#factsReadAt = this.#options.clock.now();
  }

  async #probe(): Promise<void> {
    const { clock } = this.#options;
    try {
      if (this.#problem || this.#connection?.daemon.isReplaced()) await this.#readFacts();
      else await this.#connection?.engine.send("GET", "/_ping", { timeoutMs: timing.enginePingMs });
      this.#answeredAt = clock.now();
      this.#problem = undefined;
      this.#slowPings = 0;
    } catch (error) {
      if (!this.#problem && error instanceof EngineGone && !error.isAbsent && ++this.#slowPings < SLOW_PINGS) return;
      this.#problem = messageOf(error);
      this.#cause = error instanceof EngineGone ? error.cause : error;
      this.#sweepAt = 0;
    }
  }

  async #removeStrays(engine: Engine, isLive: (attemptId: string) => boolean): Promise<void> {
    for (const attemptId of await removeLabelled(engine, `${labels.owner}=${this.#options.owner}`, isLive)) {
      await this.#footprint(attemptId).remove();
    }
    this.#sweepAt = this.#options.clock.now() + timing.straySweepMs;
  }
}
