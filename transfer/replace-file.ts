// write-file-atomic takes a short write, as on a full disk, for a whole one, and would put half a file in place.
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

const DRAFT_SUFFIX = /\.[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Writes a private file whole, or leaves it as it was. With `durable` it also survives a loss of power. */
export async function replaceFile(path: string, text: string, durable = false): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, text, { mode: 0o600, flush: durable });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  const folder = durable ? await open(dirname(path), "r") : undefined;
  await folder?.sync().finally(() => folder.close());
}

/** Deletes what a process left in `folder` by dying in the middle of `replaceFile`. Nothing may be writing there. */
export function removeDrafts(folder: string): void {
  for (const name of existsSync(folder) ? readdirSync(folder) : [])
    if (DRAFT_SUFFIX.test(name)) rmSync(join(folder, name));
}
