import { existsSync, readdirSync, statSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import type { SecretStore } from "../control/ports/services.ts";
import { codeOf } from "../core/errors.ts";
import { replaceFile } from "../transfer/replace-file.ts";

/** Parameter Store for local mode: files that only their user can read. */
export function secretFiles(folder: string): SecretStore {
  const fileOf = (path: string) => join(folder, encodeURIComponent(path));
  const get = (path: string) =>
    readFile(fileOf(path), "utf8").catch((error): undefined => {
      if (codeOf(error) !== "ENOENT") throw error;
    });
  return {
    async list(prefix) {
      // A file that is being written has a dot in its name.
      const paths = (existsSync(folder) ? readdirSync(folder) : [])
        .filter((name) => !name.includes("."))
        .map(decodeURIComponent);
      return paths
        .filter((path) => path.startsWith(prefix))
        .map((path) => ({ name: path.slice(prefix.length), updatedAt: statSync(fileOf(path)).mtime.toISOString() }));
    },
    get,
    getAll: (paths) => Promise.all(paths.map(get)),
    async put(path, value) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await replaceFile(fileOf(path), value, true);
    },
    delete: (path) => rm(fileOf(path), { force: true }),
  };
}
