// An array's files reach a host once. The first child to want an archive saves a copy of it, and the others read that.
import { randomUUID } from "node:crypto";
import { appendFileSync, closeSync, mkdirSync, openSync, readSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../../core/clock.ts";
import type { Archive } from "../../core/files/archive.ts";
import { MiB } from "../../core/units.ts";
import { type Bytes, verified } from "../../transfer/tar.ts";
import { underPressure } from "../host/disk.ts";
import { isNoSpace, type StateFolder } from "../host/state-folder.ts";
import { timing } from "../timing.ts";

/** A copy is kept only if the disk has this many times its size free, so that it never takes a job's room. */
const FREE_SPACE_FACTOR = 10;

interface Copy {
  file: string;
  /** Gives the error, if the copy could not be made. */
  saving: Promise<{ error: unknown } | undefined>;
  readers: number;
  usedAt: number;
}

export class SharedInputs {
  readonly #folder: StateFolder;
  readonly #clock: Clock;
  readonly #copies = new Map<string, Copy>();

  constructor(folder: StateFolder, clock: Clock) {
    this.#folder = folder;
    this.#clock = clock;
    // Nobody knows any more whether an earlier shim's copies are whole.
    rmSync(folder.sharedInputs, { recursive: true, force: true });
  }

  /** The archive's bytes. `fetch` brings them from the store, if no other attempt has done so. */
  async *read(archive: Archive, fetch: () => Bytes): Bytes {
    const known = this.#copies.get(archive.sha256);
    if (!known && this.#folder.space().freeBytes < FREE_SPACE_FACTOR * archive.bytes) return yield* fetch();
    const copy = known ?? this.#add(archive, fetch());
    copy.readers++;
    try {
      const failure = await copy.saving;
      if (!failure) yield* verified(piecesOf(copy.file), archive);
      // A failed download is the failure of the attempt that made it. One that only waited for it tries by itself.
      else if (known) yield* this.read(archive, fetch);
      else if (isNoSpace(failure.error)) yield* fetch();
      else throw failure.error;
    } finally {
      copy.readers--;
      copy.usedAt = this.#clock.now();
    }
  }

  /** Deletes the copies that nobody has wanted for a while, or all that are idle if the disk is short of space. */
  trim(isWanted: (sha256: string) => boolean): void {
    for (const [sha256, copy] of this.#copies) {
      if (isWanted(sha256)) copy.usedAt = this.#clock.now();
      const isSpare = this.#clock.now() - copy.usedAt > timing.sharedInputMs || underPressure(this.#folder.space());
      if (copy.readers === 0 && isSpare) this.#drop(sha256, copy.file);
    }
  }

  #add(archive: Archive, bytes: Bytes): Copy {
    const file = join(this.#folder.sharedInputs, randomUUID());
    const saving = this.#save(file, bytes).catch((error) => {
      this.#drop(archive.sha256, file);
      return { error };
    });
    const copy = { file, saving, readers: 0, usedAt: this.#clock.now() };
    this.#copies.set(archive.sha256, copy);
    return copy;
  }

  async #save(file: string, bytes: Bytes): Promise<undefined> {
    mkdirSync(this.#folder.sharedInputs, { recursive: true });
    for await (const piece of bytes) appendFileSync(file, piece, { mode: 0o600 });
  }

  #drop(sha256: string, file: string): void {
    this.#copies.delete(sha256);
    rmSync(file, { force: true });
  }
}

async function* piecesOf(file: string): Bytes {
  const descriptor = openSync(file, "r");
  try {
    for (;;) {
      const piece = Buffer.allocUnsafe(MiB / 4);
      const length = readSync(descriptor, piece);
      if (length === 0) return;
      yield piece.subarray(0, length);
    }
  } finally {
    closeSync(descriptor);
  }
}
