import { mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** `npm test` gives each run its own TMPDIR, and removes it. */
export const scratchFolder = (name) => mkdtempSync(join(tmpdir(), `${name}-`));

/** The first truthy value that `look` gives. */
export async function until(look, what = String(look), timeoutMs = 90_000) {
  // Less often as time goes on, since looking takes the CPU from what is being waited for.
  for (
    const began = Date.now();
    Date.now() < began + timeoutMs;
    await sleep(Math.min(25 + (Date.now() - began) / 8, 300))
  ) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Never happened: ${what}`);
}

/** The pids of processes whose command line or environment holds `text`. */
export function processesWith(text) {
  const holds = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "utf8").includes(text);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && (holds(pid, "cmdline") || holds(pid, "environ")));
}

export function filesHolding(text, ...folders) {
  const entries = folders.flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }));
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return paths.filter((path) => statSync(path, { throwIfNoEntry: false }) && readFileSync(path).includes(text));
}
