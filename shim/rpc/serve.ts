// `shim serve`: the long-lived process.

import { rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { systemClock as clock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import { GREETING, type Method, requestLine, schemas } from "../../core/protocol/protocol.ts";
import { download, post } from "../../transfer/http.ts";
import { messagesIn, sendMessage } from "../../transfer/messages.ts";
import { Cgroups, hostOomKills } from "../host/cgroup.ts";
import { outliveLogin } from "../host/login.ts";
import { availableMemory, describeMachine } from "../host/machine.ts";
import { findGpus } from "../host/nvidia-smi.ts";
import { isShuttingDown } from "../host/shutdown.ts";
import { isNoSpace, StateFolder } from "../host/state-folder.ts";
import { ProcessRuntime } from "../runtimes/process/runtime.ts";
import { Shim } from "../shim.ts";
import { Doorbell, overHttp } from "./doorbell.ts";
import { applySettings, dockerRuntime } from "./setup.ts";
import { PID_FILE, takeSocket } from "./socket.ts";
import { stampOf } from "./stamp.ts";

export async function serve(script: string, isLocal: boolean, env: NodeJS.ProcessEnv): Promise<void> {
  const stamp = stampOf(script, env);
  const settings = applySettings(env);
  const doorbell = settings?.doorbell && new Doorbell(overHttp(settings.doorbell), clock);
  const folder = new StateFolder(process.cwd());
  // Its own log is on the disk that jobs fill.
  process.stderr.on("error", () => {});
  const early: Socket[] = [];
  const server = createServer((socket) => early.push(socket.on("error", () => {})));
  const generation = await takeSocket(server).catch((error) => {
    if (isNoSpace(error) && folder.dropBallast()) return takeSocket(server.close());
    throw error;
  });
  if (generation === undefined) process.exit(0);

  const cgroups = new Cgroups();
  const machine = await describeMachine();
  const processes = new ProcessRuntime(
    env.BERTH_CGROUPS === "off" ? new Cgroups("") : cgroups,
    env,
    machine.bootId,
    clock,
  );
  const shim = new Shim({
    folder,
    clock,
    generation,
    isLocal,
    machine,
    availableMemory,
    findGpus,
    isShuttingDown,
    hostOomKills,
    // On a user's own machine, that setting is for the user to change.
    outliveLogin: () => outliveLogin(folder, clock, !isLocal),
    docker: dockerRuntime(folder, cgroups, env),
    doorbell,
    process: processes,
    store: { download, post },
    cgroups: { version: cgroups.version, limitsProcesses: processes.hasCgroups },
    exit() {
      rmSync(PID_FILE, { force: true });
      process.exit(0);
    },
  });
  await shim.start();
  server.removeAllListeners("connection").on("connection", (socket) => answer(shim, socket, stamp));
  for (const socket of early.splice(0)) void answer(shim, socket, stamp);
  await folder.save(PID_FILE, { format: 1, pid: process.pid }).catch(() => {});
}

async function answer(shim: Shim, socket: Socket, stamp: string): Promise<void> {
  const handle = async <M extends Method>(method: M, params: unknown) =>
    shim.handle(method, schemas[method].params.parse(params));
  socket.on("error", () => {}).write(`${stamp}\n${GREETING}\n`);
  try {
    for await (const message of messagesIn(socket.iterator({ destroyOnReturn: false }))) {
      const { id, method, params } = requestLine.parse(message);
      void handle(method, params)
        .then(
          (result) => ({ id, result }),
          (error) => ({ id, error: messageOf(error) }),
        )
        .then((reply) => socket.writable && sendMessage(socket, reply));
    }
  } catch {
    socket.destroy();
  }
}
