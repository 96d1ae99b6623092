// The files of a job that runs directly on the host.
import { existsSync } from "node:fs";
import { relative, resolve } from "node:path";
import { expandHome } from "../../core/spec/paths.ts";
import { isWithin, unpack, walk } from "../../transfer/folder.ts";
import type { Workspace } from "../sandbox.ts";

export function folderWorkspace(home: string, workingDir: string): Workspace {
  const pathOf = (path: string) => resolve(workingDir, expandHome(path, home));
  return {
    async read(path) {
      const isOurs = (name: string) => pathOf(path) === home && name === ".tmp";
      return existsSync(pathOf(path)) ? walk(pathOf(path), (name) => !isOurs(name)) : undefined;
    },
    async write(path, entries) {
      // Only an output can be outside the job's home, and there it has stayed since the last attempt.
      if (isWithin(home, pathOf(path))) await unpack(entries, home, relative(home, pathOf(path)));
    },
  };
}
