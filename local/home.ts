// Where local mode keeps everything. The CLI loads this on every command, so it stays light.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { boolean, number, object, optional, type output, string } from "zod/mini";

export function homeIn(env: NodeJS.ProcessEnv) {
  const folder = resolve(env.BERTH_HOME || join(homedir(), ".berth"));
  const inside = (name: string) => join(folder, name);
  return {
    folder,
    endpoint: inside("local.json"),
    target: inside("target.json"),
    retention: inside("retention.json"),
    pageKey: inside("ui.json"),
    log: inside("local.log"),
    notices: inside("notices"),
    ballast: inside("ballast"),
    lock: inside("lock"),
    database: inside("database"),
    jobLogs: inside("logs"),
    blobs: inside("blobs"),
    secrets: inside("secrets"),
    shim: inside("shim"),
  };
}
export type Home = ReturnType<typeof homeIn>;

const endpoint = object({
  url: string(),
  token: string(),
  pid: number(),
  /** A command started it, so it leaves when it is idle. */
  onDemand: boolean(),
  dockerHost: optional(string()),
});
export type Endpoint = output<typeof endpoint>;

/** What the last control plane wrote. It may have died since. */
export function readEndpoint(home: Home): Endpoint | undefined {
  try {
    return endpoint.parse(JSON.parse(readFileSync(home.endpoint, "utf8")));
  } catch {
    return undefined;
  }
}

/** The exit code of a control plane that found another running. */
export const ALREADY_RUNNING = 3;
