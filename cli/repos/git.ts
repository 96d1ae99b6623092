// Runs the user's own git, so that their credential helpers, SSH keys and proxies apply.
import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { codeOf } from "../../core/errors.ts";
import { HOUR, MiB, SECOND } from "../../core/units.ts";

/** A clone of several gigabytes over a slow line still fits. */
const GIT_MS = 1 * HOUR;
/** A query takes git a few milliseconds, unless a network filesystem hangs. */
const QUERY_MS = 10 * SECOND;
/** Enough for the names of a million files. */
const OUTPUT_BYTES = 256 * MiB;

/** A git hook has these set. They would turn a command that is meant for a scratch folder on the user's own repository. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE)$/;

/** These keep git from taking locks, starting a file monitor or tidying up in the user's repository. */
const QUIET_FLAGS = ["--no-optional-locks", "-c", "core.fsmonitor=", "-c", "gc.auto=0", "-c", "maintenance.auto=false"];

function optionsFor(timeout: number) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
  return { env, timeout, maxBuffer: OUTPUT_BYTES, encoding: "utf8" } as const;
}

/** Asks git a quick question about a local repository. Returns nothing if git is not installed, or fails. */
export function queryGit(folder: string, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync("git", ["-C", folder, ...QUIET_FLAGS, ...args], optionsFor(QUERY_MS));
  return status === 0 ? stdout : undefined;
}

/** Gives what git prints. Its failure has git's own last words. */
export async function git(folder: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)("git", ["-C", folder, ...QUIET_FLAGS, ...args], optionsFor(GIT_MS))).stdout;
  } catch (error) {
    if (codeOf(error) === "ENOENT") throw new Error("git is not installed here, and it is needed to fetch the code");
    const lines = String(Object(error).stderr).trim().split("\n");
    const said = lines.filter((line) => /^(fatal|error|remote|ssh):/.test(line)).slice(0, 3);
    throw new Error(`git says: ${(said.length > 0 ? said : lines.slice(-1)).join(" ") || "it was killed"}`);
  }
}
