// A list of images that the shim keeps in a file, for the shims that come after it.
import { join } from "node:path";
import pLimit from "p-limit";
import * as z from "zod";
import type { StateFolder } from "../../host/state-folder.ts";

export class ImageList<Entry> {
  readonly #folder: StateFolder;
  readonly #file: string;
  readonly #inTurn = pLimit(1);
  #entries: Entry[];

  /** The list starts empty if its file is missing or torn. */
  constructor(folder: StateFolder, fileName: string, entry: z.ZodType<Entry>) {
    this.#folder = folder;
    this.#file = join(folder.path, fileName);
    this.#entries = folder.load(this.#file, z.object({ format: z.literal(1), images: z.array(entry) }))?.images ?? [];
  }

  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** The change takes effect at once, and holds for this shim even if the disk refuses it. */
  async replace(images: Entry[]): Promise<void> {
    this.#entries = images;
    await this.#inTurn(() => this.#folder.save(this.#file, { format: 1, images })).catch((error) =>
      console.error(`Could not save ${this.#file}:`, error),
    );
  }
}
