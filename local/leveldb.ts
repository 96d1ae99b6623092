// Local mode's two LevelDB folders, the lock and the database, and what to do when one of them will not open.
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { ClassicLevel } from "classic-level";
import { quote } from "shlex";
import { codeOf, messageOf } from "../core/errors.ts";

/** The file that names a LevelDB folder's manifest. Without it, LevelDB starts afresh and deletes the old records. */
const CURRENT = "CURRENT";

/**
 * LevelDB holds an OS lock on its folder, which ends with the process however that ends. Node has no other.
 * Returns nothing if another process has the lock.
 */
export async function takeLock(folder: string): Promise<ClassicLevel | undefined> {
  try {
    return await openUnlessLocked(folder);
  } catch (error) {
    if (!isDamage(error)) throw error;
    // This folder holds no records, so it can start afresh. Its lock file stays, as another process may have it by now.
    rmSync(join(folder, CURRENT), { force: true });
    return openUnlessLocked(folder);
  }
}

export async function isLocked(folder: string): Promise<boolean> {
  if (!existsSync(folder)) return false;
  const lock = await takeLock(folder);
  await lock?.close();
  return !lock;
}

/** Tells a folder's lock file from one that was made after it was deleted. Nothing if there is none. */
export const lockInode = (folder: string): bigint | undefined =>
  statSync(join(folder, "LOCK"), { bigint: true, throwIfNoEntry: false })?.ino;

/**
 * dynalite hides why a database did not open, so this opens it first, and throws with the cause and what to do.
 * Returns false if another process has it open.
 */
export async function checkDatabase(folder: string): Promise<boolean> {
  const names = readdirSync(folder);
  if (!names.includes(CURRENT) && names.some((name) => /\.(ldb|log)$/.test(name))) {
    throw damagedDatabase(folder, `its file ${CURRENT} is missing`);
  }
  try {
    const database = await openUnlessLocked(folder);
    // The files that hold the records are not opened before the first read.
    await database
      ?.keys({ limit: 1 })
      .all()
      .finally(() => database.close());
    return database !== undefined;
  } catch (error) {
    if (isDamage(error)) throw damagedDatabase(folder, messageOf(error));
    throw new Error(
      `The database in ${folder} cannot be opened (${messageOf(error)}). ` +
        "Check that its disk has room, and that you may write to its files.",
    );
  }
}

/**
 * Says what to do if the error is LevelDB's, and tells of damage. `checkDatabase` cannot afford to read every file of
 * records, so a later read may be the first to come upon a damaged one.
 */
export const describeDamage = (folder: string, error: unknown): string | undefined =>
  String(codeOf(error)).startsWith("LEVEL_") && isDamage(error)
    ? damagedDatabase(folder, messageOf(error)).message
    : undefined;

const damagedDatabase = (folder: string, cause: string) =>
  new Error(
    `The database in ${folder} is damaged (${cause}). Restore that folder from a backup, or start with an empty ` +
      `database by moving it aside: mv ${quote(folder)} ${quote(`${folder}.damaged`)}. ` +
      "An empty database knows none of your jobs and fleets. The next command then stops the jobs that still run on " +
      "this machine and names them, so let those finish first if you need their work. Jobs on SSH hosts keep running.",
  );

/** A full disk or a wrong permission is no damage, and must not lead anybody to give up a sound database. */
const isDamage = (error: unknown) =>
  codeOf(error) === "LEVEL_CORRUPTION" || /: (No such file or directory|Invalid argument)$/.test(messageOf(error));

async function openUnlessLocked(folder: string): Promise<ClassicLevel | undefined> {
  const database = new ClassicLevel(folder);
  try {
    await database.open();
    return database;
  } catch (error) {
    if (error instanceof Error && codeOf(error.cause) === "LEVEL_LOCKED") return undefined;
    throw error instanceof Error ? (error.cause ?? error) : error;
  }
}
