import * as z from "zod";
import type { Engine } from "../runtimes/docker/engine.ts";

export const created = z.object({ Id: z.string() });

/** Starts a command in a container. Its stream takes stdin, and gives frames, or with `Tty` plain bytes. */
export async function startExec(
  engine: Engine,
  container: string,
  config: { Cmd: string[]; Tty: boolean; Env?: string[] },
) {
  const body = { ...config, AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const { Id } = await engine.json(created, "POST", `/containers/${container}/exec`, { body });
  return { id: Id, stream: await engine.hijack(`/exec/${Id}/start`, { body: { Tty: config.Tty } }) };
}
