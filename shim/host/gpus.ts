// Keeps track of the host's NVIDIA cards, and notices when one has gone.
import { join } from "node:path";
import * as z from "zod";
import type { Clock } from "../../core/clock.ts";
import { type Gpu, gpu, type HostWarning } from "../../core/protocol/protocol.ts";
import { counted } from "../../core/units.ts";
import type { GpuLook } from "./nvidia-smi.ts";
import type { StateFolder } from "./state-folder.ts";

const knownCards = z.object({ format: z.literal(1), gpus: z.array(gpu) });
const KNOWN_FILE = "gpus.json";
const DRIVER_HINT =
  "If the host has GPUs, run nvidia-smi there. A driver that is stuck or has been upgraded usually needs a reboot. If nvidia-smi is only slow, enable nvidia-persistenced.";

interface GpuOptions {
  folder: StateFolder;
  clock: Clock;
  machine: { gpus: Gpu[] };
  findGpus(): Promise<GpuLook>;
}

const without = (cards: Gpu[], others: Gpu[]) => cards.filter(({ id }) => !others.some((other) => other.id === id));
const namesOf = (cards: Gpu[]) => cards.map(({ id, name }) => `${name} (${id})`).join(", ");

export class HostGpus {
  /** Every card that this shim has seen. */
  all: Gpu[];
  readonly #options: GpuOptions;
  readonly #file: string;
  #answering: Gpu[];
  #failure: string | undefined;
  #latest: { at: number; look: Promise<GpuLook> } | undefined;

  constructor(options: GpuOptions) {
    this.#options = options;
    this.#file = join(options.folder.path, KNOWN_FILE);
    this.all = options.machine.gpus.map((card) => gpu.parse(card));
    this.#answering = this.all;
  }

  /** Every job's samples and the host's own checks share these looks. One that is newer than `maxAgeMs` is not repeated. */
  look(maxAgeMs: number): Promise<GpuLook> {
    const now = this.#options.clock.now();
    if (!this.#latest || now - this.#latest.at >= maxAgeMs) this.#latest = { at: now, look: this.#read() };
    return this.#latest.look;
  }

  /** A card that goes while the host is up often takes the driver with it, so the whole host then takes no work. */
  get problem(): string | undefined {
    const gone = without(this.all, this.#answering);
    if (gone.length === 0) return undefined;
    if (this.#failure) return this.#failure;
    const shown = `nvidia-smi shows ${this.#answering.length} of its ${counted(this.all.length, "GPU")}`;
    return this.#answering.length > 0 ? `${shown}, and not ${namesOf(gone)}` : shown;
  }

  warnings(): HostWarning[] {
    const message = `Berth can see no GPU on the host, because ${this.#failure}.`;
    return [...(this.#failure ? [{ message, hint: DRIVER_HINT }] : []), ...this.#lostCards()];
  }

  /** After a reboot the host works with the cards that it still has. One that was swapped for another is not missed. */
  #lostCards(): HostWarning[] {
    const known = this.#known();
    if (known.length <= this.all.length) return [];
    const message = `The host has lost ${namesOf(without(known, this.all))}, and has ${counted(this.all.length, "GPU")} left.`;
    return [{ message, hint: `Check the card and its driver. If it was taken out on purpose, delete ${this.#file}.` }];
  }

  async #read(): Promise<GpuLook> {
    const look = await this.#options.findGpus();
    this.#failure = look.failure;
    this.#answering = look.cards.map((card) => gpu.parse(card));
    if (look.cards.length >= this.all.length) this.all = this.#answering;
    const known = this.#known();
    // A full disk must not end a job's sampling. The next look tries again.
    if (this.all.length >= known.length && without(this.all, known).length > 0)
      await this.#options.folder.save(this.#file, { format: 1, gpus: this.all }, false).catch(() => {});
    return look;
  }

  #known(): Gpu[] {
    return this.#options.folder.load(this.#file, knownCards)?.gpus ?? [];
  }
}
