// What a job's files really take on disk: blocks, so that a sparse file counts for little, and also the files that it
// has deleted and still holds open. The job may be changing them meanwhile.
import { lstat, open, opendir, readdir, readlink, stat } from "node:fs/promises";
import { join } from "node:path";

const BLOCK_BYTES = 512;
/** Linux takes 4,096 bytes in a path. A folder that comes near that is reached through a descriptor instead. */
const LONG_PATH_BYTES = 3500;

/** Throws if one of `folders` cannot be read. */
export async function measureWrites(folders: string[], pids: number[], isOurs: (path: string) => boolean) {
  const writes = { bytes: await deletedButOpen(pids), files: 0 };
  // Paths are kept as latin1, a letter for each byte, since a name need not be UTF-8.
  const bytesOf = (path: string) => Buffer.from(path, "latin1");
  const visit = async (folder: string): Promise<void> => {
    if (folder.length > LONG_PATH_BYTES) {
      const handle = await open(bytesOf(folder));
      return visit(`/proc/self/fd/${handle.fd}`).finally(() => handle.close());
    }
    for await (const entry of await opendir(bytesOf(folder), { encoding: "latin1" })) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) await visit(path).catch(() => {});
      else writes.bytes += ((await lstat(bytesOf(path)).catch(() => undefined))?.blocks ?? 0) * BLOCK_BYTES;
      if (!isOurs(bytesOf(path).toString())) writes.files++;
    }
  };
  for (const folder of folders) await visit(Buffer.from(folder).toString("latin1"));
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
