// `shim retire`: ends the shim, and removes every container, cgroup and image that it made.
import { Cgroups } from "../host/cgroup.ts";
import { stopLingering } from "../host/login.ts";
import { StateFolder } from "../host/state-folder.ts";
import { applySettings, dockerRuntime } from "./setup.ts";
import { dialShim, endShim } from "./socket.ts";

export async function retire(env: NodeJS.ProcessEnv): Promise<void> {
  const running = await dialShim();
  if (running) await endShim(running);
  applySettings(env);
  const folder = new StateFolder(process.cwd());
  await dockerRuntime(folder, new Cgroups(), env).removeEverything();
  await stopLingering(folder);
}
