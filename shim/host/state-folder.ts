// The shim's own files:
//
//   attempts/ID/   an attempt's state, its log, and in the process runtime its home
//   tombstones/ID  an attempt that has been forgotten, and must never start
//   inputs/        copies of the archives that an array's children share
//   ballast/       space and inodes that are given up, a piece at a time, when the disk is full

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ZodType } from "zod";
import { codeOf } from "../../core/errors.ts";
import { KiB } from "../../core/units.ts";
import type { DiskSpace } from "../../core/verdict/evidence.ts";
import { replaceFile } from "../../transfer/replace-file.ts";
import { timing } from "../timing.ts";
import { diskSpace, tooFull } from "./disk.ts";
import { removeTree } from "./remove-tree.ts";

/** In pieces, because the job that filled the disk may take each one as it comes free. */
const BALLAST = { pieces: 16, bytes: 128 * KiB };
const STATE_FILE = "state.json";

export const isNoSpace = (error: unknown): boolean => codeOf(error) === "ENOSPC" || codeOf(error) === "EDQUOT";

export class StateFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = path;
  }

  get sharedInputs(): string {
    return join(this.path, "inputs");
  }

  attemptFolder(attemptId: string): string {
    return join(this.path, "attempts", attemptId);
  }

  stateFile(attemptId: string): string {
    return join(this.attemptFolder(attemptId), STATE_FILE);
  }

  /**
   * Deletes an attempt's folder if a shim ended while it was writing the first state there, and returns whether it did.
   * No command can have started, and the control plane sends an order again if it has had no answer.
   */
  discardIfNeverSaved(attemptId: string): boolean {
    const folder = this.attemptFolder(attemptId);
    try {
      const hasOnlyDrafts = readdirSync(folder).every((name) => name.startsWith(`${STATE_FILE}.`));
      if (hasOnlyDrafts) rmSync(folder, { recursive: true });
      return hasOnlyDrafts;
    } catch {
      // One folder that cannot be read or deleted must not keep the shim from starting.
      return false;
    }
  }

  attemptIds(): string[] {
    return this.#list("attempts");
  }

  space(): DiskSpace {
    return diskSpace(this.path) ?? { path: this.path, totalBytes: 0, freeBytes: 0, totalInodes: 0, freeInodes: 0 };
  }

  /** Reads what `save` wrote. Returns nothing if the file is missing, or was torn by a power cut. */
  load<Content>(file: string, schema: ZodType<Content>): Content | undefined {
    try {
      return schema.parse(JSON.parse(readFileSync(file, "utf8")));
    } catch {
      return undefined;
    }
  }

  /** As `replaceFile`, spending ballast if it must. */
  async save(file: string, content: unknown, durable = false): Promise<void> {
    const text = JSON.stringify(content);
    for (;;) {
      try {
        mkdirSync(dirname(file), { recursive: true });
        return await replaceFile(file, text, durable);
      } catch (error) {
        if (!isNoSpace(error) || !this.dropBallast()) throw error;
      }
    }
  }

  /** False if there is none left. */
  dropBallast(): boolean {
    const [piece] = this.#list("ballast");
    if (piece) rmSync(join(this.path, "ballast", piece), { force: true });
    return piece !== undefined;
  }

  isBuried(attemptId: string): boolean {
    return existsSync(join(this.path, "tombstones", attemptId));
  }

  async bury(attemptId: string): Promise<void> {
    await this.save(join(this.path, "tombstones", attemptId), { format: 1 });
    await removeTree(this.attemptFolder(attemptId));
  }

  dropOldTombstones(now: number): void {
    for (const name of this.#list("tombstones")) {
      const file = join(this.path, "tombstones", name);
      if (now - statSync(file).mtimeMs > timing.tombstoneMs) rmSync(file);
    }
  }

  /** Takes ballast back on where there is room. Returns why the shim cannot count on writing, if it cannot. */
  restoreBallast(): string | undefined {
    const problem = tooFull(this.space());
    if (problem || this.#list("ballast").length === BALLAST.pieces) return problem;
    try {
      mkdirSync(join(this.path, "ballast"), { recursive: true });
      for (let piece = 0; piece < BALLAST.pieces; piece++) {
        writeFileSync(join(this.path, "ballast", String(piece)), Buffer.alloc(BALLAST.bytes, 1));
      }
      return undefined;
    } catch (error) {
      return `the shim cannot write to ${this.path} (${codeOf(error)})`;
    }
  }

  #list(name: string): string[] {
    const folder = join(this.path, name);
    return existsSync(folder) ? readdirSync(folder) : [];
  }
}
