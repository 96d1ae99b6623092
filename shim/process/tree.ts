import { lstat, opendir } from "node:fs/promises";
import { join } from "node:path";
import type { Writes } from "../../core/evidence.ts";

const BLOCK_BYTES = 512;

/** What the files under `folder` take on disk. The job may be deleting them meanwhile. */
export async function measureTree(folder: string): Promise<Writes> {
  const writes = { bytes: 0, files: 0 };
  const visit = async (path: string): Promise<void> => {
    for await (const entry of await opendir(path)) {
      const child = join(path, entry.name);
      if (entry.isDirectory()) await visit(child).catch(() => {});
      else writes.bytes += ((await lstat(child).catch(() => undefined))?.blocks ?? 0) * BLOCK_BYTES;
      writes.files++;
    }
  };
  await visit(folder);
  // The folder for TMPDIR is Berth's.
  return { ...writes, files: Math.max(0, writes.files - 1) };
}
