// local.json is the only way in which commands find the control plane, so the control plane keeps it in place.
import { readFile, rm } from "node:fs/promises";
import type { Log } from "../control/ports/services.ts";
import type { Clock } from "../core/clock.ts";
import { messageOf } from "../core/errors.ts";
import { replaceFile } from "../transfer/replace-file.ts";
import type { Endpoint, Home } from "./home.ts";
import { lockInode } from "./leveldb.ts";

/** A command that finds no file waits this long at most. Watching it would fail where inotify's watches are used up. */
const CHECK_MS = 500;

/** Writes the file, and writes it again whenever it is changed or deleted. Returns a function that removes it. */
export async function publishEndpoint(
  home: Home,
  endpoint: Endpoint,
  { clock, log }: { clock: Clock; log: Log },
): Promise<() => Promise<void>> {
  const path = home.endpoint;
  const text = JSON.stringify({ format: 1, ...endpoint });
  const locks = [home.lock, home.database].map((folder) => ({ folder, inode: lockInode(folder) }));
  // If the whole home was deleted, a new one at the same path belongs to another control plane.
  const ownsHome = () => locks.some(({ folder, inode }) => lockInode(folder) === inode);
  const removed = new AbortController();

  async function keepInPlace() {
    for (let hasWarned = false; !removed.signal.aborted; await clock.sleep(CHECK_MS, removed.signal)) {
      try {
        if ((await readFile(path, "utf8").catch(() => "")) === text || !ownsHome()) continue;
        await replaceFile(path, text);
        log.warn("local.json was changed or deleted, and has been written again", { path });
        hasWarned = false;
      } catch (error) {
        if (!hasWarned) log.warn("local.json cannot be written again", { path, error: messageOf(error) });
        hasWarned = true;
      }
    }
  }

  await replaceFile(path, text);
  const keeping = keepInPlace();
  return async () => {
    removed.abort();
    await keeping;
    if (ownsHome()) await rm(path, { force: true });
  };
}
