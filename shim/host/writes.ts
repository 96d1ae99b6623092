// What a job's files really take on disk: blocks, so that a sparse file counts for little, and also the files that it
// has deleted and still holds open. The job may be changing them meanwhile.
import { lstat, opendir, readdir, readlink, stat } from "node:fs/promises";
import { join } from "node:path";

const BLOCK_BYTES = 512;

/** Throws if one of `folders` cannot be read. */
export async function measureWrites(folders: string[], pids: number[], isOurs: (path: string) => boolean) {
  const writes = { bytes: await deletedButOpen(pids), files: 0 };
  const visit = async (folder: string): Promise<void> => {
    for await (const entry of await opendir(folder)) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) await visit(path).catch(() => {});
      else writes.bytes += ((await lstat(path).catch(() => undefined))?.blocks ?? 0) * BLOCK_BYTES;
      if (!isOurs(path)) writes.files++;
    }
  };
  for (const folder of folders) await visit(folder);
  return writes;
}

async function deletedButOpen(pids: number[]): Promise<number> {
  const sizes = new Map<string, number>();
  for (const pid of pids) {
    for (const descriptor of await readdir(`/proc/${pid}/fd`).catch(() => [])) {
      const link = `/proc/${pid}/fd/${descriptor}`;
      // Those under /dev, and memfds, are in memory.
      if (!/^\/(?!dev\/|memfd:).* \(deleted\)$/.test(await readlink(link).catch(() => ""))) continue;
      const file = await stat(link).catch(() => undefined);
      if (file) sizes.set(`${file.dev}:${file.ino}`, file.blocks * BLOCK_BYTES);
    }
  }
  return [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
}
