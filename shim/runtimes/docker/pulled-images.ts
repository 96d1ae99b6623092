// The images that Berth brought to this host. They are the only ones that it may ever remove.
import { join } from "node:path";
import pLimit from "p-limit";
import * as z from "zod";
import type { StateFolder } from "../../host/state-folder.ts";

const entry = z.object({
  name: z.string(),
  id: z.string(),
  bytes: z.number(),
  /** The image's lowest layer. */
  base: z.string(),
  usedAt: z.number(),
  /** The image was pulled with credentials, so the next job has to show its own. */
  isPrivate: z.boolean(),
});
export type PulledImage = z.infer<typeof entry>;

/** It is written before the pull begins, since the engine can finish a pull whose end the shim never sees. */
const begunPull = entry.pick({ name: true, isPrivate: true });
export type BegunPull = z.infer<typeof begunPull>;

const storedImages = z.object({
  format: z.literal(1),
  images: z.array(entry),
  pulls: z.array(begunPull).default([]),
});

export class PulledImages {
  readonly #folder: StateFolder;
  readonly #file: string;
  readonly #inTurn = pLimit(1);
  #entries: PulledImage[];
  #pulls: BegunPull[];

  constructor(folder: StateFolder) {
    this.#folder = folder;
    this.#file = join(folder.path, "images.json");
    // Without the file no image counts as Berth's, which is the safe side.
    const stored = folder.load(this.#file, storedImages);
    this.#entries = stored?.images ?? [];
    this.#pulls = stored?.pulls ?? [];
  }

  /** The longest unused first. */
  entries(): PulledImage[] {
    return this.#entries.toSorted((a, b) => a.usedAt - b.usedAt);
  }

  find(name: string, id: string): PulledImage | undefined {
    return this.#entries.find((other) => other.name === name && other.id === id);
  }

  /** The pulls that are under way, and those that were cut short and may have left an image. */
  begunPulls(): BegunPull[] {
    return this.#pulls;
  }

  hasPrivatePullOf(name: string): boolean {
    return this.#pulls.some((pull) => pull.name === name && pull.isPrivate);
  }

  beginPull(pull: BegunPull): Promise<void> {
    this.#pulls = [...this.#pulls, pull];
    return this.#save();
  }

  endPull(pull: BegunPull): Promise<void> {
    this.#pulls = this.#pulls.filter((other) => other !== pull);
    return this.#save();
  }

  record(image: PulledImage): Promise<void> {
    this.#entries = [...this.#without(image), image];
    return this.#save();
  }

  remove(image: PulledImage): Promise<void> {
    this.#entries = this.#without(image);
    return this.#save();
  }

  #without({ name, id }: PulledImage): PulledImage[] {
    return this.#entries.filter((other) => other.name !== name || other.id !== id);
  }

  async #save(): Promise<void> {
    const content = { format: 1, images: this.#entries, pulls: this.#pulls };
    await this.#inTurn(() => this.#folder.save(this.#file, content)).catch((error) =>
      console.error("Could not save the list of pulled images:", error),
    );
  }
}
