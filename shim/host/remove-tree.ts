// Removes a folder that a job has had the run of. Node's own `rm` gives up at a path longer than the kernel takes, at
// a folder that its owner may not read, and at the first thing that cannot be deleted, and it deletes through mounts.
import { randomUUID } from "node:crypto";
import { chmod, readdir, rename, rmdir, unlink } from "node:fs/promises";
import pLimit from "p-limit";
import { codeOf, messageOf } from "../../core/errors.ts";
import { counted } from "../../core/units.ts";
import { NotRemoved } from "../runtimes/sandbox.ts";

/** A folder this far below the root is first moved up to the root. macOS takes 1,024 bytes in a path, and Linux 4,096. */
const MOST_BYTES_BELOW_ROOT = 400;
/** Node has four threads for files, and the shim needs some of them for other work. */
const UNLINKS_AT_ONCE = 2;

const CAUSES: Record<string, string> = {
  EBUSY: "a filesystem is mounted there",
  EACCES: "permission is denied",
  EPERM: "it is immutable, or belongs to another user",
  EROFS: "its filesystem is read-only",
};

/** Paths are bytes, since a name need not be UTF-8. */
const inside = (folder: Buffer, name: Buffer) => Buffer.concat([folder, Buffer.from("/"), name]);

/** Removes all that it can, and then throws `NotRemoved` if anything is left. It follows no link and enters no mount. */
export async function removeTree(folder: string): Promise<void> {
  const root = Buffer.from(folder);
  const inTurn = pLimit(UNLINKS_AT_ONCE);
  let failures = 0;
  let firstFailure = "";
  const fail = (path: Buffer, error: unknown) => {
    if (codeOf(error) === "ENOENT" || failures++ > 0) return;
    firstFailure = `${path} could not be deleted, because ${CAUSES[String(codeOf(error))] ?? `of ${messageOf(error)}`}`;
  };

  async function removeFolder(path: Buffer): Promise<void> {
    try {
      // This fails with EBUSY at a mount point, whose content is not the job's.
      return await rmdir(path);
    } catch (error) {
      if (codeOf(error) !== "ENOTEMPTY" && codeOf(error) !== "EEXIST") throw error;
    }
    // Tools such as Go leave folders that their owner may not write to. Another user's folder may be open as it is.
    await chmod(path, 0o700).catch(() => {});
    if (path.length - root.length > MOST_BYTES_BELOW_ROOT) {
      const nearer = inside(root, Buffer.from(randomUUID()));
      await rename(path, nearer);
      return removeFolder(nearer);
    }

    const failuresBefore = failures;
    const entries = await readdir(path, { encoding: "buffer", withFileTypes: true });
    const pathsOf = (isFolder: boolean) =>
      entries.filter((entry) => entry.isDirectory() === isFolder).map(({ name }) => inside(path, Buffer.from(name)));
    await inTurn.map(pathsOf(false), (file) => unlink(file).catch((error) => fail(file, error)));
    for (const child of pathsOf(true)) await removeFolder(child).catch((error) => fail(child, error));
    if (failures === failuresBefore) await rmdir(path);
  }

  await removeFolder(root).catch((error) => fail(root, error));
  if (failures > 1) throw new NotRemoved(`${firstFailure}, and neither could ${counted(failures - 1, "other path")}`);
  if (failures > 0) throw new NotRemoved(firstFailure);
}
