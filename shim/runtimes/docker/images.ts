// Gets images onto the host, and takes Berth's own off it when space is short.
import pLimit from "p-limit";
import * as z from "zod";
import type { Clock } from "../../../core/clock.ts";
import { canonicalImage, type ImageName, parseImage } from "../../../core/spec/image.ts";
import { counted } from "../../../core/units.ts";
import type { DiskSpace } from "../../../core/verdict/evidence.ts";
import { diskSpace } from "../../host/disk.ts";
import type { StateFolder } from "../../host/state-folder.ts";
import { Faulted, type PullRequest } from "../sandbox.ts";
import type { Daemon } from "./daemon.ts";
import { type Engine, EngineError, ignoring } from "./engine.ts";
import type { EngineFacts } from "./facts.ts";
import { type Pacing, pullFault, pullImage } from "./pull.ts";
import { type BegunPull, type PulledImage, PulledImages } from "./pulled-images.ts";
import { SharedPulls } from "./shared-pulls.ts";

const imageInfo = z.object({
  Id: z.string(),
  Size: z.number(),
  RootFS: z.object({ Layers: z.array(z.string()).nullish() }),
  Os: z.string(),
  Architecture: z.string(),
  RepoTags: z.array(z.string()).nullish(),
  RepoDigests: z.array(z.string()).nullish(),
  Config: z
    .object({
      StopSignal: z.string().optional(),
      WorkingDir: z.string().optional(),
      User: z.string().optional(),
      Env: z.array(z.string()).nullish(),
    })
    .nullish(),
});
type ImageInfo = z.infer<typeof imageInfo>;

export const inspectImage = (engine: Engine, name: string): Promise<ImageInfo | undefined> =>
  engine.json(imageInfo, "GET", `/images/${name}/json`).catch(ignoring(404));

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
  readonly #pulls = new SharedPulls();
  readonly #pullsUnderWay = new Set<BegunPull>();
  readonly #removals = pLimit(1);
  #evictions = 0;
  readonly #pacing: Pacing;

  constructor(folder: StateFolder, clock: Clock, stallMs: number) {
    this.#pulled = new PulledImages(folder);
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
    const isPrivate = entry?.isPrivate ?? this.#pulled.hasPrivatePullOf(name);
    // `latest` moves by convention. An image that was built here has no registry to be checked against.
    const mayHaveMoved = image.version === "latest" && !!cached?.RepoDigests?.length;
    if (!cached || mayHaveMoved || isPrivate) {
      const key = JSON.stringify([name, request.auth]);
      await this.#pulls
        .join(key, request, (shared) => this.#pull(connection, image, shared))
        .catch((error) => {
          if (!cached || isPrivate || !(error instanceof Faulted)) throw error;
          request.note(`Using the host's copy, since a newer one could not be pulled: ${error.message}`);
        });
    } else if (entry) void this.#pulled.record({ ...entry, usedAt: this.#pacing.clock.now() });

    const info = cached && !mayHaveMoved && !isPrivate ? cached : await inspectImage(engine, image.reference);
    if (!info) throw pullFault("registry", "the pull ended without an error, and without the image");
    // An image with a single platform pulls anywhere. Engines in a virtual machine emulate the other one.
    if (info.Os !== "linux" || (facts.sharesKernel && !platforms[facts.arch].includes(info.Architecture))) {
      throw pullFault(
        "platform",
        `it is ${info.Os}/${info.Architecture}, and the host is linux/${platforms[facts.arch][0]}`,
      );
    }
  }

  /** Records the images that arrived although their pulls were cut short, by a stop or by the end of a shim or an engine. */
  async settleInterruptedPulls({ engine }: Connection): Promise<void> {
    for (const pull of this.#pulled.begunPulls().filter((begun) => !this.#pullsUnderWay.has(begun)))
      await this.#settle(engine, pull).catch(ignoringRefusal);
  }

  /** Evicts the longest unused first, until `enough` holds of the disk. */
  async evict({ engine, facts }: Connection, enough: (space: DiskSpace) => boolean = () => false): Promise<void> {
    for (const entry of this.#unused()) {
      const space = facts.diskPath ? diskSpace(facts.diskPath) : undefined;
      if (space && enough(space)) return;
      // Without force the engine keeps an image that any container uses, and on a full disk it can fail outright.
      await this.#removals(() => this.#remove(engine, entry)).catch(ignoringRefusal);
    }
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
    // A name that was here before Berth came is somebody else's, even if Berth brings it up to date.
    if (before && !this.#pulled.find(name, before.Id)) return this.#pullMakingRoom(connection, image, request);

    const pull = { name, isPrivate: !!request.auth && !request.auth.isShared };
    this.#pullsUnderWay.add(pull);
    try {
      await this.#pulled.beginPull(pull);
      await this.#pullMakingRoom(connection, image, request);
      const after = await inspectImage(engine, image.reference);
      if (after) await this.#record(engine, after, pull);
      await this.#pulled.endPull(pull);
    } catch (error) {
      // Only a pull that is known to have failed has left no image for certain.
      if (error instanceof Faulted) await this.#pulled.endPull(pull);
      throw error;
    } finally {
      this.#pullsUnderWay.delete(pull);
    }
  }

  async #pullMakingRoom(connection: Connection, image: ImageName, request: PullRequest): Promise<void> {
    const { engine } = connection;
    request.note(`Pulling ${image.reference}.`);
    const { diskPath } = connection.facts;
    const freeBytes = () => (diskPath ? diskSpace(diskPath)?.freeBytes : undefined);
    const pull = () => pullImage(engine, image, request, this.#pacing, freeBytes);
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
  }

  async #settle(engine: Engine, pull: BegunPull): Promise<void> {
    const { name } = pull;
    const found = await inspectImage(engine, name);
    if (found && cameFromRegistry(found, name) && !this.#pulled.find(name, found.Id))
      await this.#record(engine, found, { name, isPrivate: this.#pulled.hasPrivatePullOf(name) });
    await this.#pulled.endPull(pull);
  }

  async #record(engine: Engine, image: ImageInfo, { name, isPrivate }: BegunPull): Promise<void> {
    await this.#pulled.record({
      name,
      id: image.Id,
      bytes: await sizeOnDisk(engine, image),
      base: image.RootFS.Layers?.[0] ?? image.Id,
      usedAt: this.#pacing.clock.now(),
      isPrivate,
    });
  }

  #unused(): PulledImage[] {
    const used = this.inUse().map(canonicalImage);
    return this.#pulled.entries().filter(({ name }) => !used.includes(name));
  }
}

/** For `catch`: what the engine refuses for one image must not hold up the work on the others. */
function ignoringRefusal(error: unknown): void {
  if (!(error instanceof EngineError)) throw error;
}

/** An image that somebody has built here, or has given this name, has no digest in the name's repository. */
function cameFromRegistry({ RepoDigests }: ImageInfo, name: string): boolean {
  const repositoryOf = (reference: string) => parseImage(canonicalImage(reference))?.repository;
  return !!RepoDigests?.some((digest) => repositoryOf(digest) === repositoryOf(name));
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
