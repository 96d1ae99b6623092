// Looks after the host, and says whether it should take work.

import type { Clock } from "../../core/clock.ts";
import { type Health, type HostWarning, LEFTOVER } from "../../core/protocol/protocol.ts";
import { formatSize, MiB } from "../../core/units.ts";
import type { DockerRuntime } from "../runtimes/docker/runtime.ts";
import { timing } from "../timing.ts";
import { diskSpace, tooFull } from "./disk.ts";
import { HostGpus } from "./gpus.ts";
import type { Machine } from "./machine.ts";
import type { GpuLook } from "./nvidia-smi.ts";
import type { Remains } from "./remains.ts";
import type { StateFolder } from "./state-folder.ts";

export interface MonitorOptions {
  folder: StateFolder;
  clock: Clock;
  machine: Machine;
  availableMemory(): number;
  findGpus(): Promise<GpuLook>;
  /** Makes the shim outlive the login that started it, or gives a warning that it will not. */
  outliveLogin(): Promise<HostWarning | undefined>;
  docker: DockerRuntime;
  cgroups?: Health["cgroups"];
  /** The process runtime has no isolation, so only the user's own machine offers it. */
  isLocal: boolean;
}

export interface Occupants {
  isLive(attemptId: string): boolean;
  hasLeftover(): boolean;
  reservedBytesWritten(): number;
  remains: Remains;
  trimSharedInputs(): void;
}

/** Jobs cannot take this much, since the system keeps more. Below it, something else is eating the host. */
const LEAST_MEMORY_BYTES = 64 * MiB;

export class Monitor {
  readonly gpus: HostGpus;
  readonly #options: MonitorOptions;
  readonly #occupants: Occupants;
  #writeProblem: string | undefined;
  #loginWarning: HostWarning | undefined;

  constructor(options: MonitorOptions, occupants: Occupants) {
    this.#options = options;
    this.#occupants = occupants;
    this.gpus = new HostGpus(options);
  }

  async lookAround(): Promise<void> {
    this.#writeProblem = this.#options.folder.restoreBallast();
    await this.#options.docker.probe();
  }

  async checkLogin(): Promise<void> {
    this.#loginWarning = await this.#options.outliveLogin();
  }

  health(): Health {
    const { machine, docker, folder, isLocal, availableMemory } = this.#options;
    const { facts, problem: engineProblem, isExpected } = docker.status;
    const disk = (facts?.diskPath && diskSpace(facts.diskPath)) || folder.space();
    const problems = [
      ["engine", !isLocal && engineProblem && `it has no Docker engine: ${engineProblem}`],
      ["disk", tooFull(disk) ?? tooFull(folder.space()) ?? this.#writeProblem],
      [
        "memory",
        availableMemory() < LEAST_MEMORY_BYTES && `it has under ${formatSize(LEAST_MEMORY_BYTES)} of memory available`,
      ],
      ["gpu", this.gpus.problem],
      ["leftover", this.#occupants.hasLeftover() && LEFTOVER],
    ] as const;
    const [problem] = problems.flatMap(([kind, message]) => (message ? [{ kind, message }] : []));
    return {
      ...machine,
      // On macOS the engine's are a virtual machine's.
      ...(facts && { arch: facts.arch, cpus: facts.cpus, memoryBytes: facts.memoryBytes }),
      gpus: this.gpus.all,
      disk,
      evictableBytes: docker.images.evictableBytes(),
      reservedBytesWritten: this.#occupants.reservedBytesWritten(),
      images: docker.images.names(),
      runtimes: [...(facts ? (["docker"] as const) : []), ...(isLocal ? (["process"] as const) : [])],
      engineProblem,
      engineExpected: isExpected,
      warnings: [
        ...(this.#loginWarning ? [this.#loginWarning] : []),
        ...this.#occupants.remains.warnings(),
        ...this.gpus.warnings(),
      ],
      cgroups: this.#options.cgroups,
      problem,
    };
  }

  /** Runs for as long as the shim does, and calls `onChange` when the host's fitness for work changes. */
  start(onChange: () => void): void {
    const { clock, docker, folder } = this.#options;
    let standing = "";
    void this.#every(timing.upkeepMs, async () => {
      await this.lookAround();
      const { problem, runtimes, gpus, engineExpected, warnings } = this.health();
      const before = standing;
      standing = JSON.stringify([problem?.kind, runtimes, gpus.length, engineExpected, warnings]);
      if (standing !== before) onChange();
    });
    void this.#every(timing.upkeepMs, () => docker.clearUp(this.#occupants.isLive));
    void this.#every(timing.upkeepMs, async () => this.#occupants.trimSharedInputs());
    void this.#every(timing.warningsMs, () => this.#occupants.remains.removeAgain());
    void clock.sleep(timing.warningsMs).then(() => this.#every(timing.warningsMs, () => this.checkLogin()));
    void this.#every(timing.gpusMs, async () => void (await this.gpus.look(timing.gpusMs / 2)));
    void this.#every(timing.tombstoneMs / 24, async () => folder.dropOldTombstones(clock.now()));
  }

  async #every(ms: number, chore: () => Promise<void>): Promise<never> {
    for (;;) {
      await chore().catch((error) => console.error("Could not look after the host:", error));
      await this.#options.clock.sleep(ms);
    }
  }
}
