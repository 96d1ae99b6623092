// write-file-atomic takes a short write, as on a full disk, for a whole one, and would put half a file in place.
import { randomUUID } from "node:crypto";
import { open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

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
