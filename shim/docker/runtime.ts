// Runs a job's image through the Docker Engine API.
import { join } from "node:path";
import type { Clock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import type { Plan } from "../../core/protocol.ts";
import type { Cgroups } from "../host/cgroup.ts";
import { underPressure } from "../host/disk.ts";
import type { StateFolder } from "../host/state-folder.ts";
import type { Runtime, Sandbox } from "../sandbox.ts";
import { timing } from "../timing.ts";
import type { EngineAddress } from "./address.ts";
import { labels } from "./container-config.ts";
import { Engine, EngineGone } from "./engine.ts";
import { type EngineFacts, engineFacts } from "./facts.ts";
import { Footprint } from "./footprint.ts";
import { type Connection, Images } from "./images.ts";
import { DockerSandbox } from "./sandbox.ts";
import { removeLabelled } from "./strays.ts";

export interface DockerOptions {
  findEngine(): EngineAddress;
  /** Labels this shim's containers apart from any other's on the same engine. */
  owner: string;
  /** Where attempts' cgroups go, when the shim makes them. */
  cgroupRoot: string;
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
  #connection: Connection | undefined;
  #problem: string | undefined = "it has not been looked for yet";
  #cause: unknown;
  #slowPings = 0;
  #probing: Promise<void> | undefined;
  #sweepAt = 0;

  constructor(options: DockerOptions) {
    this.#options = options;
    this.images = new Images(options.folder, options.clock, options.pullStallMs);
  }

  get status(): { facts?: EngineFacts; problem?: string } {
    return this.#problem ? { problem: this.#problem } : { facts: this.#connection?.facts };
  }

  /** Brings `status` up to date. */
  probe(): Promise<void> {
    this.#probing ??= this.#probe().finally(() => {
      this.#probing = undefined;
    });
    return this.#probing;
  }

  /** Removes this shim's containers that belong to no live attempt, and images where space is short. */
  async tend(isLive: (attemptId: string) => boolean): Promise<void> {
    const connection = this.#problem ? undefined : this.#connection;
    if (!connection) return;
    if (this.#options.clock.now() >= this.#sweepAt) await this.#removeStrays(connection.engine, isLive);
    if (connection.facts.diskPath) await this.images.evict(connection, (space) => !underPressure(space));
  }

  async removeEverything(): Promise<void> {
    await this.probe();
    const mayHaveLeftSome = this.images.names().length > 0 || this.#options.folder.attemptIds().length > 0;
    if (this.#problem && mayHaveLeftSome) throw new Error(`its Docker engine is away: ${this.#problem}`);
    await this.tend(() => false);
    if (!this.#problem && this.#connection) await this.images.evict(this.#connection);
  }

  sandbox(attemptId: string, plan: Plan): Sandbox {
    const { owner, clock } = this.#options;
    const connect = async () => {
      if (this.#problem) await this.probe();
      if (this.#problem || !this.#connection) throw new EngineGone(this.#problem, { cause: this.#cause });
      return this.#connection;
    };
    const facts = () => this.#connection?.facts;
    const footprint = this.#footprint(attemptId);
    return new DockerSandbox({ attemptId, plan, owner, clock, images: this.images, footprint, connect, facts });
  }

  #footprint(attemptId: string): Footprint {
    const { cgroups, cgroupRoot, clock } = this.#options;
    return new Footprint(cgroups, join(cgroupRoot, `berth-${attemptId}`), clock);
  }

  async #probe(): Promise<void> {
    try {
      if (!this.#problem) await this.#connection?.engine.send("GET", "/_ping", { timeoutMs: timing.enginePingMs });
      else {
        const engine = new Engine(this.#options.findEngine());
        await engine.negotiate();
        this.#connection = { engine, facts: await engineFacts(engine) };
      }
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
      this.#footprint(attemptId).remove();
    }
    this.#sweepAt = this.#options.clock.now() + timing.straySweepMs;
  }
}
