// What `serve`, `enter` and `retire` begin with. The process works in the state folder.
import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { systemClock as clock } from "../../core/clock.ts";
import { type ShimSettings, shimSettings } from "../../core/host/ssh.ts";
import { SECOND } from "../../core/units.ts";
import type { Cgroups } from "../host/cgroup.ts";
import { readIfThere } from "../host/files.ts";
import type { StateFolder } from "../host/state-folder.ts";
import { engineAddress } from "../runtimes/docker/address.ts";
import { DockerRuntime } from "../runtimes/docker/runtime.ts";
import { timing } from "../timing.ts";
import { SETTINGS_FILE } from "./stamp.ts";

/** Adds the fleet's `env` to `env`. The local shim has no settings. */
export function applySettings(env: NodeJS.ProcessEnv): ShimSettings | undefined {
  const text = readIfThere(SETTINGS_FILE);
  const settings = text === undefined ? undefined : shimSettings.parse(JSON.parse(text));
  Object.assign(env, settings?.env);
  return settings;
}

export const ownerOf = (folder: StateFolder): string =>
  createHash("sha256").update(`${hostname()}:${folder.path}`).digest("hex").slice(0, 16);

export function dockerRuntime(folder: StateFolder, cgroups: Cgroups, env: NodeJS.ProcessEnv): DockerRuntime {
  return new DockerRuntime({
    findEngine: () => engineAddress(env),
    owner: ownerOf(folder),
    cgroupRoot: env.BERTH_CGROUP_ROOT,
    user: { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 },
    pullStallMs: Number(env.BERTH_PULL_STALL_SECONDS) * SECOND || timing.pullStallMs,
    folder,
    cgroups,
    clock,
  });
}
