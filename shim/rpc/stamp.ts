import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { readIfThere } from "../host/files.ts";

export const SETTINGS_FILE = "settings.json";

/** Stands for the code and the settings that a shim would run with. A shim says its own before its greeting. */
export function stampOf(script: string, env: NodeJS.ProcessEnv): string {
  // The local shim has no settings but its environment.
  const settings = readIfThere(SETTINGS_FILE) ?? env.DOCKER_HOST ?? "";
  return createHash("sha256").update(readFileSync(script)).update(settings).digest("hex");
}
