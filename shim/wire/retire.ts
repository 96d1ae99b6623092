// `shim retire`: ends the shim, and removes every container, cgroup and image that it made.
import { Cgroups } from "../host/cgroup.ts";
import { StateFolder } from "../host/state-folder.ts";
import { applySettings, dockerRuntime } from "./setup.ts";
import { dialShim, endShim } from "./socket.ts";

export async function retire(env: NodeJS.ProcessEnv): Promise<void> {
  const running = await dialShim();
  if (running) await endShim(running);
  applySettings(env);
  await dockerRuntime(new StateFolder(process.cwd()), new Cgroups(), env).removeEverything();
}
