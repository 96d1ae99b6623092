// Local mode's way to its hosts: one standing connection to each, made again whenever it drops.
import { spawn } from "node:child_process";
import type { Clock } from "../core/clock.ts";
import type { Host } from "../core/host.ts";
import type { Method, Params, Result } from "../core/protocol.ts";
import { type Channel, ShimConnection } from "../functions/hosts/shim-connection.ts";
import { type Link, Unreachable } from "../functions/services.ts";

export class LocalLink implements Link {
  readonly #open: (host: Host) => Channel;
  readonly #clock: Clock;
  readonly #connections = new Map<string, ShimConnection>();
  #closed = false;

  constructor(open: (host: Host) => Channel, clock: Clock) {
    this.#open = open;
    this.#clock = clock;
  }

  async call<M extends Method>(host: Host, method: M, params: Params<M>): Promise<Result<M>> {
    if (this.#closed) throw new Unreachable("local mode is stopping");
    const standing = this.#connections.get(host.name);
    const connection = standing?.isOpen ? standing : new ShimConnection(this.#open(host), this.#clock);
    this.#connections.set(host.name, connection);
    return connection.call(method, params);
  }

  /** Takes no more calls. The shim on `own`, if it is connected, is ended first. */
  async close(own?: string): Promise<void> {
    this.#closed = true;
    if (own)
      await this.#connections
        .get(own)
        ?.call("exit", {})
        .catch(() => {});
    for (const connection of this.#connections.values()) connection.close("local mode is stopping");
  }
}

/** Runs `shim connect` on this machine. */
export function localChannel(shimScript: string, folder: string, env: NodeJS.ProcessEnv): Channel {
  // In a process group of its own, so that Ctrl-C reaches the control plane alone, which then stops in order.
  const child = spawn(process.execPath, [shimScript, "connect", folder, "--local"], { env, detached: true });
  let complaint = "";
  child.stderr.on("data", (text) => {
    complaint = String(text).trim();
  });
  const ended = new Promise<string>((resolve) => {
    child.on("error", ({ message }) => resolve(message)).on("close", () => resolve(complaint || "the shim went away"));
  });
  return { stdin: child.stdin, stdout: child.stdout, ended, close: () => child.kill() };
}
