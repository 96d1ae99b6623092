// The host's NVIDIA cards, as nvidia-smi shows them.
import { join } from "node:path";
import * as z from "zod";
import type { Clock } from "../../core/clock.ts";
import { type Gpu, gpu, type HostWarning } from "../../core/protocol/protocol.ts";
import { counted, MiB } from "../../core/units.ts";
import { outputOf } from "./programs.ts";
import type { StateFolder } from "./state-folder.ts";

/** A card that is split with MIG does not say how busy it is. */
export interface GpuReading extends Gpu {
  percent?: number;
  usedBytes?: number;
}

const QUERY = ["--query-gpu=uuid,name,memory.total,utilization.gpu,memory.used", "--format=csv,noheader,nounits"];

/** Gives no cards if nvidia-smi is missing or fails, as it does when one card has fallen off its bus. */
export const findGpus = async (): Promise<GpuReading[]> => readGpus((await outputOf("nvidia-smi", ...QUERY)) ?? "");

export function readGpus(csv: string): GpuReading[] {
  return csv.split("\n").flatMap((line) => {
    const [id, name, ...figures] = line.split(",").map((cell) => cell.trim());
    // A figure that the card does not have is a word, such as [N/A].
    const [total = 0, percent, used] = figures.map((cell) => (/^\d+$/.test(cell) ? Number(cell) : undefined));
    const usedBytes = used === undefined ? undefined : used * MiB;
    return id?.startsWith("GPU-") && name ? [{ id, name, memoryBytes: total * MiB, percent, usedBytes }] : [];
  });
}

const knownCards = z.object({ format: z.literal(1), gpus: z.array(gpu) });
const KNOWN_FILE = "gpus.json";

interface GpuOptions {
  folder: StateFolder;
  clock: Clock;
  machine: { gpus: Gpu[] };
  findGpus(): Promise<GpuReading[]>;
}

const without = (cards: Gpu[], others: Gpu[]) => cards.filter(({ id }) => !others.some((other) => other.id === id));
const namesOf = (cards: Gpu[]) => cards.map(({ id, name }) => `${name} (${id})`).join(", ");

export class HostGpus {
  /** Every card that this shim has seen. */
  all: Gpu[];
  readonly #options: GpuOptions;
  readonly #file: string;
  #answering: Gpu[];
  #latest: { at: number; readings: Promise<GpuReading[]> } | undefined;

  constructor(options: GpuOptions) {
    this.#options = options;
    this.#file = join(options.folder.path, KNOWN_FILE);
    this.all = options.machine.gpus.map((card) => gpu.parse(card));
    this.#answering = this.all;
  }

  /** Every job's samples and the host's own checks share these looks. One that is newer than `maxAgeMs` is not repeated. */
  look(maxAgeMs: number): Promise<GpuReading[]> {
    const now = this.#options.clock.now();
    if (!this.#latest || now - this.#latest.at >= maxAgeMs) this.#latest = { at: now, readings: this.#read() };
    return this.#latest.readings;
  }

  /** A card that goes while the host is up often takes the driver with it, so the whole host then takes no work. */
  get problem(): string | undefined {
    const gone = without(this.all, this.#answering);
    if (gone.length === 0) return undefined;
    const shown = `nvidia-smi shows ${this.#answering.length} of its ${counted(this.all.length, "GPU")}`;
    return this.#answering.length > 0 ? `${shown}, and not ${namesOf(gone)}` : shown;
  }

  /** After a reboot the host works with the cards that it still has. One that was swapped for another is not missed. */
  warnings(): HostWarning[] {
    const known = this.#known();
    if (known.length <= this.all.length) return [];
    const message = `The host has lost ${namesOf(without(known, this.all))}, and has ${counted(this.all.length, "GPU")} left.`;
    return [{ message, hint: `Check the card and its driver. If it was taken out on purpose, delete ${this.#file}.` }];
  }

  async #read(): Promise<GpuReading[]> {
    const readings = await this.#options.findGpus();
    this.#answering = readings.map((card) => gpu.parse(card));
    if (readings.length >= this.all.length) this.all = this.#answering;
    const known = this.#known();
    // A full disk must not end a job's sampling. The next look tries again.
    if (this.all.length >= known.length && without(this.all, known).length > 0)
      await this.#options.folder.save(this.#file, { format: 1, gpus: this.all }, false).catch(() => {});
    return readings;
  }

  #known(): Gpu[] {
    return this.#options.folder.load(this.#file, knownCards)?.gpus ?? [];
  }
}
