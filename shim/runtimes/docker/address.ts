// Finds the engine the way the docker command does: DOCKER_HOST, then the current context, then the usual socket.
import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { readIfThere } from "../../host/files.ts";

export type EngineAddress = { socketPath: string } | { host: string; port: number };

export function engineAddress(env: NodeJS.ProcessEnv): EngineAddress {
  const named = env.DOCKER_HOST || contextHost(env) || "unix:///var/run/docker.sock";
  if (named.startsWith("unix://")) return { socketPath: named.slice("unix://".length) };
  const url = URL.canParse(named) ? new URL(named) : undefined;
  if (url && ["tcp:", "http:"].includes(url.protocol) && !env.DOCKER_TLS_VERIFY) {
    return { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || 2375) };
  }
  throw new Error(`${named} is not a unix:// socket or plain tcp://. To use another machine, add it as an SSH fleet`);
}

export const describeAddress = (address: EngineAddress): string =>
  "socketPath" in address ? address.socketPath : `${address.host}:${address.port}`;

const config = z.object({ currentContext: z.string().optional() });
const contextMeta = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

function contextHost(env: NodeJS.ProcessEnv): string | undefined {
  const folder = env.DOCKER_CONFIG || join(homedir(), ".docker");
  const read = (...path: string[]) => JSON.parse(readIfThere(join(folder, ...path)) || "{}");
  const name = env.DOCKER_CONTEXT || config.parse(read("config.json")).currentContext;
  if (!name || name === "default") return undefined;
  const meta = contextMeta.safeParse(
    read("contexts/meta", createHash("sha256").update(name).digest("hex"), "meta.json"),
  );
  if (!meta.success) throw new Error(`the Docker context ${name} does not exist`);
  return meta.data.Endpoints.docker.Host;
}
