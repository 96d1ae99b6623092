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

const storedImages = z.object({ format: z.literal(1), images: z.array(entry) });

export class PulledImages {
  readonly #folder: StateFolder;
  readonly #file: string;
  readonly #inTurn = pLimit(1);
  #entries: PulledImage[] = [];

  constructor(folder: StateFolder) {
    this.#folder = folder;
    this.#file = join(folder.path, "images.json");
    // Without the file no image counts as Berth's, which is the safe side.
    this.#entries = folder.load(this.#file, storedImages)?.images ?? [];
  }

  /** The longest unused first. */
  entries(): PulledImage[] {
    return this.#entries.toSorted((a, b) => a.usedAt - b.usedAt);
  }

  find(name: string, id: string): PulledImage | undefined {
    return this.#entries.find((other) => other.name === name && other.id === id);
  }

  record(image: PulledImage): Promise<void> {
    return this.#save([...this.#without(image), image]);
  }

  remove(image: PulledImage): Promise<void> {
    return this.#save(this.#without(image));
  }

  #without({ name, id }: PulledImage): PulledImage[] {
    return this.#entries.filter((other) => other.name !== name || other.id !== id);
  }

  async #save(images: PulledImage[]): Promise<void> {
    this.#entries = images;
    await this.#inTurn(() => this.#folder.save(this.#file, { format: 1, images })).catch((error) =>
      console.error("Could not save the list of pulled images:", error),
    );
  }
}
