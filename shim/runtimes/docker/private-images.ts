// The images that a job's own credentials have brought to this host, or may have. Any other job must show its own.
//
// A pull is written down before it begins, since the engine can finish one whose end the shim never sees. Such an image
// may also be one that the host's owner has put there since. So this list only guards images, and never makes one Berth's.
import * as z from "zod";
import { canonicalImage, parseImage } from "../../../core/spec/image.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import { Faulted } from "../sandbox.ts";
import type { Engine } from "./engine.ts";
import { type ImageInfo, inspectImage } from "./image-info.ts";
import { ImageList } from "./image-list.ts";

const entry = z.object({
  name: z.string(),
  /** Absent until the shim has seen what the pull left. Meanwhile the entry covers any new image of that name. */
  id: z.string().optional(),
  /** The image that had the name before the pull. */
  earlierId: z.string().optional(),
});
export type PrivateImage = z.infer<typeof entry>;

export class PrivateImages {
  readonly #list: ImageList<PrivateImage>;
  readonly #beingPulled = new Set<PrivateImage>();

  constructor(folder: StateFolder) {
    this.#list = new ImageList(folder, "private-images.json", entry);
  }

  entries(): readonly PrivateImage[] {
    return this.#list.entries;
  }

  /** Guards whatever `pull` leaves under the name. `before` is the image that has the name now. */
  async guard(engine: Engine, name: string, before: ImageInfo | undefined, pull: () => Promise<void>): Promise<void> {
    const begun = { name, earlierId: before?.Id };
    this.#beingPulled.add(begun);
    try {
      await this.#list.replace([...this.#list.entries, begun]);
      await pull();
      await this.#update(engine, begun);
    } catch (error) {
      if (hasLeftNoImage(error)) await this.#list.replace(this.#without(begun));
      throw error;
    } finally {
      this.#beingPulled.delete(begun);
    }
  }

  /** Finds out what the pulls that were cut short have left, and forgets the images that have gone. */
  async update(engine: Engine): Promise<void> {
    for (const one of this.#list.entries) if (!this.#beingPulled.has(one)) await this.#update(engine, one);
  }

  async #update(engine: Engine, known: PrivateImage): Promise<void> {
    const { name, id } = known;
    const found = await inspectImage(engine, id ?? name);
    if (found && id) return;
    const others = this.#without(known);
    const isNew =
      found && mayBeFromPull(known, found) && !others.some((one) => one.name === name && one.id === found.Id);
    await this.#list.replace(isNew ? [...others, { name, id: found.Id }] : others);
  }

  #without(unwanted: PrivateImage): PrivateImage[] {
    return this.#list.entries.filter((other) => other !== unwanted);
  }
}

/** The shim itself gives up a pull that has stalled, so the engine may have finished that one. */
const hasLeftNoImage = (error: unknown) =>
  error instanceof Faulted && error.fault.kind === "pull" && error.fault.cause !== "stalled";

/** On the classic image store, an image that was built, loaded or tagged here has no digest in the pulled repository. */
function mayBeFromPull({ name, earlierId }: PrivateImage, { Id, RepoDigests }: ImageInfo): boolean {
  const repositoryOf = (reference: string) => parseImage(canonicalImage(reference))?.repository;
  return Id !== earlierId && !!RepoDigests?.some((digest) => repositoryOf(digest) === repositoryOf(name));
}

/**
 * Whether a job that asks for `name`, and would get `image`, needs credentials because of this entry. A digest or an id
 * leads to the same image as the pulled name does. Another tag is the choice of whoever gave it, and is left open.
 */
export function covers(guarded: PrivateImage, name: string, image: ImageInfo): boolean {
  const names = [...(image.RepoTags ?? []), ...(image.RepoDigests ?? [])].map(canonicalImage);
  const isTag = names.includes(name) && !name.includes("@");
  if (isTag && name !== guarded.name) return false;
  return guarded.id ? guarded.id === image.Id : names.includes(guarded.name) && mayBeFromPull(guarded, image);
}
