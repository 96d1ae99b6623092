// Gathers one attempt's evidence about the disk.
import type { Clock } from "../../core/clock.ts";
import { type DiskSpace, exhausted, type Writes } from "../../core/verdict/evidence.ts";
import type { DiskUser, DiskWatch } from "../host/disk-watch.ts";
import type { Sandbox } from "../runtimes/sandbox.ts";
import type { Journal } from "./journal.ts";

export class DiskWitness implements DiskUser {
  /** What the job's files came to when they were last measured. */
  currentBytes = 0;
  readonly #journal: Journal;
  readonly #sandbox: Sandbox;
  readonly #clock: Clock;
  readonly #lowestShare = { bytes: 1, inodes: 1 };
  #freeBytes: number | undefined;
  /** Every fall in the free space, added up. */
  #fallenBytes = 0;
  #isMeasuredByEngine = false;

  constructor(journal: Journal, sandbox: Sandbox, clock: Clock) {
    this.#journal = journal;
    this.#sandbox = sandbox;
    this.#clock = clock;
  }

  async during<T>(watch: DiskWatch | undefined, work: () => Promise<T>): Promise<T> {
    watch?.join(this);
    try {
      return await work();
    } finally {
      await watch?.leave(this);
    }
  }

  sawDisk(space: DiskSpace): void {
    const { evidence } = this.#journal.state;
    evidence.disk.before ??= space;
    this.#fallenBytes += Math.max(0, (this.#freeBytes ?? space.freeBytes) - space.freeBytes);
    this.#freeBytes = space.freeBytes;
    const lowest = this.#lowestShare;
    lowest.bytes = Math.min(lowest.bytes, space.freeBytes / space.totalBytes);
    if (space.totalInodes > 0) lowest.inodes = Math.min(lowest.inodes, space.freeInodes / space.totalInodes);

    const resource = exhausted(space);
    // The engine cannot see a file that is deleted but open. Its space comes back when the job exits, so the engine's
    // figure clears a job only for as long as the disk stays full.
    if (!resource && this.#isMeasuredByEngine) evidence.disk.measuredFull = undefined;
    if (!resource) return;
    const isNews = !evidence.disk.full;
    evidence.disk.full = { resource, since: evidence.disk.full?.since ?? this.#clock.now(), at: this.#clock.now() };
    if (!isNews) return;
    this.#journal.note(
      "disk_full",
      `The disk under ${space.path} ran out of ${resource === "bytes" ? "space" : resource}.`,
    );
    void this.#journal.publish();
  }

  /** The engine has said that there was no space. It does not say of what, and has cleaned up since. */
  heardNoSpace(): void {
    const resource = this.#lowestShare.inodes < Math.min(this.#lowestShare.bytes, 0.1) ? "inodes" : "bytes";
    this.#journal.state.evidence.disk.full ??= { resource, since: this.#clock.now(), at: this.#clock.now() };
  }

  async measureWrites(countFiles: boolean): Promise<Writes | undefined> {
    const { evidence } = this.#journal.state;
    if (evidence.phase !== "run") return undefined;
    const measured = await this.#sandbox.writes(countFiles).catch(() => undefined);
    if (!measured) return undefined;
    this.#isMeasuredByEngine = !!measured.isApparent;
    // Apparent sizes count a sparse file in full, but no job holds more than the disk has lost.
    const ceiling = measured.isApparent && evidence.disk.before ? this.#fallenBytes : Number.POSITIVE_INFINITY;
    const writes = { bytes: Math.min(measured.bytes, ceiling), files: measured.files };
    this.currentBytes = writes.bytes;
    evidence.disk.written = most(evidence.disk.written, writes);
    return writes;
  }

  sawNeighbour(writes: Writes, whileFull: boolean): void {
    const { disk } = this.#journal.state.evidence;
    disk.neighbour = most(disk.neighbour, writes);
    disk.measuredFull ||= whileFull;
  }
}

function most(before: Writes | undefined, now: Writes): Writes {
  const files = [before?.files, now.files].filter((count) => count !== undefined);
  return { bytes: Math.max(before?.bytes ?? 0, now.bytes), files: files.length > 0 ? Math.max(...files) : undefined };
}
