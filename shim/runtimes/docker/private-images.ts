// The images that a job's own credentials have brought to this host, or may have. Any other job must show its own.
//
// A pull is written down before it begins, since the engine can finish one whose end the shim never sees. Such an image
// may also be one that the host's owner has put there since. So this list only guards images, and never makes one Berth's.
import { join } from "node:path";
import pLimit from "p-limit";
import * as z from "zod";
import { canonicalImage, parseImage } from "../../../core/spec/image.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import { Faulted } from "../sandbox.ts";
import type { Engine } from "./engine.ts";
import { type ImageInfo, inspectImage } from "./image-info.ts";

const entry = z.object({
  name: z.string(),
  /** Absent until the shim has seen what the pull left. Meanwhile the entry covers any new image of that name. */
  id: z.string().optional(),
  /** The image that had the name before the pull. */
  earlierId: z.string().optional(),
});
type Entry = z.infer<typeof entry>;

const storedEntries = z.object({ format: z.literal(1), images: z.array(entry) });

export class PrivateImages {
  readonly #folder: StateFolder;
  readonly #file: string;
  readonly #inTurn = pLimit(1);
  readonly #beingPulled = new Set<Entry>();
  #entries: Entry[];

  constructor(folder: StateFolder) {
    this.#folder = folder;
    this.#file = join(folder.path, "private-images.json");
    this.#entries = folder.load(this.#file, storedEntries)?.images ?? [];
  }

  entries(): Entry[] {
    return this.#entries;
  }

  /** Guards whatever `pull` leaves under the name. `before` is the image that has the name now. */
  async guard(engine: Engine, name: string, before: ImageInfo | undefined, pull: () => Promise<void>): Promise<void> {
    const begun = { name, earlierId: before?.Id };
    this.#beingPulled.add(begun);
    try {
      await this.#save([...this.#entries, begun]);
      await pull();
      await this.#update(engine, begun);
    } catch (error) {
      if (hasLeftNoImage(error)) await this.#save(this.#without(begun));
      throw error;
    } finally {
      this.#beingPulled.delete(begun);
    }
  }

  /** Finds out what the pulls that were cut short have left, and forgets the images that have gone. */
  async update(engine: Engine): Promise<void> {
    for (const one of this.#entries) if (!this.#beingPulled.has(one)) await this.#update(engine, one);
  }

  async #update(engine: Engine, known: Entry): Promise<void> {
    const { name, id } = known;
    const found = await inspectImage(engine, id ?? name);
    if (found && id) return;
    const others = this.#without(known);
    const isNew =
      found && mayBeFromPull(known, found) && !others.some((one) => one.name === name && one.id === found.Id);
    await this.#save(isNew ? [...others, { name, id: found.Id }] : others);
  }

  #without(unwanted: Entry): Entry[] {
    return this.#entries.filter((other) => other !== unwanted);
  }

  async #save(images: Entry[]): Promise<void> {
    this.#entries = images;
    await this.#inTurn(() => this.#folder.save(this.#file, { format: 1, images })).catch((error) =>
      console.error("Could not save the list of private images:", error),
    );
  }
}

/** The shim itself gives up a pull that has stalled, so the engine may have finished that one. */
const hasLeftNoImage = (error: unknown) =>
  error instanceof Faulted && error.fault.kind === "pull" && error.fault.cause !== "stalled";

/** On the classic image store, an image that was built, loaded or tagged here has no digest in the pulled repository. */
function mayBeFromPull({ name, earlierId }: Entry, { Id, RepoDigests }: ImageInfo): boolean {
  const repositoryOf = (reference: string) => parseImage(canonicalImage(reference))?.repository;
  return Id !== earlierId && !!RepoDigests?.some((digest) => repositoryOf(digest) === repositoryOf(name));
}

/**
 * Whether a job that asks for `name`, and would get `image`, needs credentials because of this entry. A digest or an id
 * leads to the same image as the pulled name does. Another tag is the choice of whoever gave it, and is left open.
 */
export function covers(guarded: Entry, name: string, image: ImageInfo): boolean {
  const names = [...(image.RepoTags ?? []), ...(image.RepoDigests ?? [])].map(canonicalImage);
  const isTag = names.includes(name) && !name.includes("@");
  if (isTag && name !== guarded.name) return false;
  return guarded.id ? guarded.id === image.Id : names.includes(guarded.name) && mayBeFromPull(guarded, image);
}
