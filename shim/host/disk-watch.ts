// Watches the disks that attempts write to. A job can fill one and clean up within milliseconds, so the looks come
// closer together as the space runs out, and every job's files are measured each time that the space halves.
import type { Clock } from "../../core/clock.ts";
import { GiB, SECOND } from "../../core/units.ts";
import { type DiskSpace, exhausted, type Writes } from "../../core/verdict/evidence.ts";
import { diskSpace } from "./disk.ts";

export interface DiskUser {
  sawDisk(space: DiskSpace): void;
  /** Measures the job's files, if it has any. */
  measureWrites(countFiles: boolean): Promise<Writes | undefined>;
  /** The most that any other job held at a census, and whether the disk was full all through it. */
  sawNeighbour(writes: Writes, whileFull: boolean): void;
}

/** About the most that one job can use up in a second. */
const FASTEST = { bytes: 2 * GiB, inodes: 100_000 };
const LOOK_MS = { least: 2, whileFull: 100, most: 500 };
const RECOUNT_WHILE_FULL_MS = 2 * SECOND;

export class DiskWatch {
  readonly #path: string;
  readonly #clock: Clock;
  readonly #users = new Set<DiskUser>();
  #watching = false;
  /** The space at the last census, or the most that there has been since. */
  #level = { freeBytes: 0, freeInodes: 0 };
  #countedFullAt = Number.NEGATIVE_INFINITY;
  #census: Promise<void> | undefined;

  constructor(path: string, clock: Clock) {
    this.#path = path;
    this.#clock = clock;
  }

  join(user: DiskUser): void {
    this.#users.add(user);
    if (this.#watching) this.#look();
    else void this.#watch();
  }

  /** Takes a last look, and lets the user go once its files have been counted. */
  async leave(user: DiskUser): Promise<void> {
    await this.#census;
    this.#look();
    await this.#census;
    this.#users.delete(user);
  }

  async #watch(): Promise<void> {
    this.#watching = true;
    while (this.#users.size > 0) await this.#clock.sleep(this.#look());
    this.#watching = false;
  }

  /** Returns the time until the next look. */
  #look(): number {
    const space = diskSpace(this.#path);
    if (!space) return LOOK_MS.most;
    for (const user of this.#users) user.sawDisk(space);

    const { freeBytes, freeInodes, totalInodes } = space;
    const level = this.#level;
    this.#level = {
      freeBytes: Math.max(level.freeBytes, freeBytes),
      freeInodes: Math.max(level.freeInodes, freeInodes),
    };
    const full = exhausted(space);
    if (!full) this.#countedFullAt = Number.NEGATIVE_INFINITY;
    const inodesHalved = freeInodes < level.freeInodes / 2;
    const due = full
      ? this.#clock.now() - this.#countedFullAt > RECOUNT_WHILE_FULL_MS
      : inodesHalved || freeBytes < level.freeBytes / 2;
    if (due && !this.#census) {
      this.#level = { freeBytes, freeInodes };
      if (full) this.#countedFullAt = this.#clock.now();
      this.#census = this.#count(full === "inodes" || inodesHalved, !!full).finally(() => {
        this.#census = undefined;
      });
    }

    const secondsLeft = Math.min(freeBytes / FASTEST.bytes, totalInodes > 0 ? freeInodes / FASTEST.inodes : 1);
    return full ? LOOK_MS.whileFull : Math.max(LOOK_MS.least, Math.min(LOOK_MS.most, (secondsLeft * SECOND) / 2));
  }

  async #count(countFiles: boolean, wasFull: boolean): Promise<void> {
    const users = [...this.#users];
    const counts = await Promise.all(users.map((user) => user.measureWrites(countFiles)));
    const space = diskSpace(this.#path);
    const whileFull = wasFull && !!space && !!exhausted(space);
    for (const user of users) {
      const others = counts.filter((_, index) => users[index] !== user);
      const most = (measure: keyof Writes) => Math.max(0, ...others.map((writes) => writes?.[measure] ?? 0));
      user.sawNeighbour({ bytes: most("bytes"), files: most("files") }, whileFull);
    }
  }
}
