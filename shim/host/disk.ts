import { statfsSync } from "node:fs";
import { counted, formatSize, GiB, MiB } from "../../core/units.ts";
import type { DiskSpace } from "../../core/verdict/evidence.ts";

/** The disk under `path` as `df` shows it, or nothing if this host cannot see it. */
export function diskSpace(path: string): DiskSpace | undefined {
  try {
    const { bsize, blocks, bavail, files, ffree } = statfsSync(path);
    return { path, totalBytes: blocks * bsize, freeBytes: bavail * bsize, totalInodes: files, freeInodes: ffree };
  } catch {
    return undefined;
  }
}

/** Why no job should start on this disk, if none should. */
export function tooFull({ path, freeBytes, totalInodes, freeInodes }: DiskSpace): string | undefined {
  if (totalInodes > 0 && freeInodes < 128)
    return `the disk under ${path} has only ${counted(freeInodes, "inode")} free`;
  return freeBytes < 4 * MiB ? `the disk under ${path} has only ${formatSize(freeBytes)} free` : undefined;
}

/** How much of this disk one copy of a job's log may take: enough to ride out an outage, and little of the whole. */
export const logAllowance = (space: DiskSpace | undefined): number =>
  Math.min(Math.max(16 * MiB, Math.floor((space?.totalBytes ?? 0) / 400)), 256 * MiB);

/** Short enough of space for Berth to give up its own: cached images, and logs that are already long. */
export function underPressure({ totalBytes, freeBytes, totalInodes, freeInodes }: DiskSpace): boolean {
  return freeBytes < Math.min(totalBytes / 5, 2 * GiB) || freeInodes < Math.min(totalInodes / 10, 50_000);
}
