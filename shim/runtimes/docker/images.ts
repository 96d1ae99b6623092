// Gets images onto the host, and takes Berth's own off it when space is short.
import pLimit from "p-limit";
import * as z from "zod";
import type { Clock } from "../../../core/clock.ts";
import { canonicalImage, type ImageName } from "../../../core/spec/image.ts";
import { counted } from "../../../core/units.ts";
import type { DiskSpace } from "../../../core/verdict/evidence.ts";
import { diskSpace } from "../../host/disk.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import { Faulted, type PullRequest } from "../sandbox.ts";
import type { Daemon } from "./daemon.ts";
import { type Engine, EngineError } from "./engine.ts";
import type { EngineFacts } from "./facts.ts";
import { type ImageInfo, inspectImage } from "./image-info.ts";
import { covers, type PrivateImage, PrivateImages } from "./private-images.ts";
import { type Pacing, pullFault, pullImage, requireAccess } from "./pull.ts";
import { type PulledImage, PulledImages } from "./pulled-images.ts";
import { SharedPulls } from "./shared-pulls.ts";

export interface Connection {
  engine: Engine;
  daemon: Daemon;
  facts: EngineFacts;
}

const platforms = { x86: ["amd64", "386"], arm: ["arm64", "arm"] };
const NAMES_REPORTED = 50;

export class Images {
  /** The names that unfinished attempts use. */
  inUse: () => string[] = () => [];
  readonly #pulled: PulledImages;
  readonly #private: PrivateImages;
  readonly #pulls = new SharedPulls();
  readonly #removals = pLimit(1);
  #evictions = 0;
  readonly #pacing: Pacing;

  constructor(folder: StateFolder, clock: Clock, stallMs: number) {
    this.#pulled = new PulledImages(folder);
    this.#private = new PrivateImages(folder);
    this.#pacing = { clock, stallMs, movedAt: 0 };
  }

  names(): string[] {
    return [...new Set(this.#pulled.entries().map(({ name }) => name))].slice(-NAMES_REPORTED).sort();
  }

  evictableBytes(): number {
    // Images on one base may share nearly everything, so only the largest of them is counted.
    const largest = new Map<string, number>();
    for (const { base, bytes } of this.#unused()) largest.set(base, Math.max(largest.get(base) ?? 0, bytes));
    return [...largest.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  /** When this returns, the engine has the image, for this platform. */
  async ensure(connection: Connection, image: ImageName, request: PullRequest): Promise<void> {
    const { engine, facts } = connection;
    // The image counts as in use by now, so only a removal that had already begun can still take it.
    await this.#removals(() => {});
    const name = canonicalImage(image.reference);
    const cached = await inspectImage(engine, image.reference);
    const entry = cached && this.#pulled.find(name, cached.Id);
    const isPrivate = !!cached && (entry?.isPrivate ?? this.#guarded().some((one) => covers(one, name, cached)));
    // `latest` moves by convention. An image that was built here has no registry to be checked against.
    const mayHaveMoved = image.version === "latest" && !!cached?.RepoDigests?.length;
    if (cached && !mayHaveMoved && !isPrivate) {
      if (entry) void this.#pulled.record({ ...entry, usedAt: this.#pacing.clock.now() });
      return requirePlatform(cached, facts);
    }

    const isDigest = name.includes("@");
    const pull = async (shared: PullRequest) => {
      // Any digest may lead to a private image: the engine does not list those of an image's single platforms.
      if (isDigest && this.#guarded().length > 0) await requireAccess(engine, image, shared, this.#pacing);
      // Pulling the digest of an image that came under a tag could give it a second name, which Berth would not evict.
      const cameUnderTag = isDigest && cached && !entry;
      if (!cameUnderTag) await this.#pull(connection, image, shared);
    };
    await this.#pulls.join(JSON.stringify([name, request.auth]), request, pull).catch((error) => {
      if (!cached || isPrivate || !(error instanceof Faulted)) throw error;
      request.note(`Using the host's copy, since a newer one could not be pulled: ${error.message}`);
    });
    const pulled = await inspectImage(engine, image.reference);
    if (!pulled) throw pullFault("registry", "the pull ended without an error, and without the image");
    requirePlatform(pulled, facts);
  }

  updatePrivateImages({ engine }: Connection): Promise<void> {
    return this.#private.update(engine);
  }

  /** Evicts the longest unused first, until `enough` holds of the disk. */
  async evict({ engine, facts }: Connection, enough: (space: DiskSpace) => boolean = () => false): Promise<void> {
    for (const entry of this.#unused()) {
      const space = facts.diskPath ? diskSpace(facts.diskPath) : undefined;
      if (space && enough(space)) return;
      await this.#removals(() => this.#remove(engine, entry)).catch((error) => {
        // Without force the engine keeps an image that any container uses, and on a full disk it can fail outright.
        if (!(error instanceof EngineError)) throw error;
      });
    }
  }

  /** Release 0.1.0 marked a private image only in the list of pulled images. */
  #guarded(): PrivateImage[] {
    return [...this.#pulled.entries().filter(({ isPrivate }) => isPrivate), ...this.#private.entries()];
  }

  async #remove(engine: Engine, entry: PulledImage): Promise<void> {
    if (!this.#unused().includes(entry)) return;
    const target = await removalTarget(engine, entry);
    if (target) await engine.send("DELETE", `/images/${target}`);
    if (target) this.#evictions++;
    await this.#pulled.remove(entry);
  }

  async #pull(connection: Connection, image: ImageName, request: PullRequest): Promise<void> {
    const { engine } = connection;
    const name = canonicalImage(image.reference);
    const before = await inspectImage(engine, image.reference);
    request.note(`Pulling ${image.reference}.`);
    const { diskPath } = connection.facts;
    const freeBytes = () => (diskPath ? diskSpace(diskPath)?.freeBytes : undefined);
    const isPrivate = !!request.auth && !request.auth.isShared;
    const download = () => pullImage(engine, image, request, this.#pacing, freeBytes);
    const pull = () => (isPrivate ? this.#private.guard(engine, name, before, download) : download());
    const evictedBefore = this.#evictions;
    await pull().catch(async (error) => {
      if (!(error instanceof Faulted && error.fault.kind === "pull" && error.fault.cause === "no_space")) throw error;
      await this.evict(connection);
      const evicted = this.#evictions - evictedBefore;
      if (evicted === 0) throw error;
      request.note(
        `The disk filled, so Berth removed ${counted(evicted, "unused image")}, and tries the pull once more.`,
      );
      await pull();
    });
    const after = await inspectImage(engine, image.reference);
    // A name that was here before Berth came is somebody else's, even if Berth has brought it up to date.
    if (!after || (before && !this.#pulled.find(name, before.Id))) return;
    const usedAt = this.#pacing.clock.now();
    await this.#pulled.record({
      name,
      id: after.Id,
      bytes: await sizeOnDisk(engine, after),
      base: after.RootFS.Layers?.[0] ?? after.Id,
      usedAt,
      isPrivate,
    });
  }

  #unused(): PulledImage[] {
    const used = this.inUse().map(canonicalImage);
    return this.#pulled.entries().filter(({ name }) => !used.includes(name));
  }
}

/** An image with a single platform pulls anywhere. Engines in a virtual machine emulate the other platform. */
function requirePlatform({ Os, Architecture }: ImageInfo, { sharesKernel, arch }: EngineFacts): void {
  if (Os === "linux" && (!sharesKernel || platforms[arch].includes(Architecture))) return;
  throw pullFault("platform", `it is ${Os}/${Architecture}, and the host is linux/${platforms[arch][0]}`);
}

/** On containerd's image store, an inspection gives only the size of the download. The list adds what was unpacked. */
async function sizeOnDisk(engine: Engine, { Id, Size, RepoTags, RepoDigests }: ImageInfo): Promise<number> {
  const listing = z.array(z.object({ Id: z.string(), Size: z.number() }));
  // The filter matches names only in the form that the engine itself gives them.
  const reference = [...(RepoTags ?? []), ...(RepoDigests ?? [])];
  const listed = await engine.json(listing, "GET", "/images/json", { query: { filters: { reference } } });
  return Math.max(Size, listed.find((image) => image.Id === Id)?.Size ?? 0);
}

/** The name, while it still means Berth's image; or else the image itself, unless somebody has named it since. */
async function removalTarget(engine: Engine, { name, id }: PulledImage): Promise<string | undefined> {
  if ((await inspectImage(engine, name))?.Id === id) return name;
  const image = await inspectImage(engine, id);
  return image && !image.RepoTags?.length ? id : undefined;
}
