// The images that Berth brought to this host. They are the only ones that it may ever remove.
import * as z from "zod";
import type { StateFolder } from "../../host/state-folder.ts";
import { ImageList } from "./image-list.ts";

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

export class PulledImages {
  readonly #list: ImageList<PulledImage>;

  constructor(folder: StateFolder) {
    // Without the file no image counts as Berth's, which is the safe side.
    this.#list = new ImageList(folder, "images.json", entry);
  }

  /** The longest unused first. */
  entries(): PulledImage[] {
    return this.#list.entries.toSorted((a, b) => a.usedAt - b.usedAt);
  }

  find(name: string, id: string): PulledImage | undefined {
    return this.#list.entries.find((other) => other.name === name && other.id === id);
  }

  record(image: PulledImage): Promise<void> {
    return this.#list.replace([...this.#without(image), image]);
  }

  remove(image: PulledImage): Promise<void> {
    return this.#list.replace(this.#without(image));
  }

  #without({ name, id }: PulledImage): PulledImage[] {
    return this.#list.entries.filter((other) => other.name !== name || other.id !== id);
  }
}
