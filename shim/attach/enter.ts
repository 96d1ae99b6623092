// `shim enter`: the one command that an attach key can run. It serves one attempt, for as long as that runs, in a
// process of its own, so that no user can slow the shim and no restart of the shim drops a user's connection.
// See core/protocol/attach.ts.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerHttp2Session, type ServerHttp2Stream } from "node:http2";
import { Duplex, type Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../core/errors.ts";
import { ATTACH_GREETING, CAUSE_HEADER, EXIT_TRAILER, execRequest, terminalSize } from "../../core/protocol/attach.ts";
import { encodeFrame } from "../../core/protocol/log-frames.ts";
import { readLine, splice } from "../../transfer/streams.ts";
import { loadState } from "../attempt/journal.ts";
import { StateFolder } from "../host/state-folder.ts";
import { applySettings, ownerOf } from "../rpc/setup.ts";
import { timing } from "../timing.ts";
import { containerTarget } from "./container-target.ts";
import type { ExecTarget } from "./exec-target.ts";
import { processTarget } from "./process-target.ts";

export async function enter(attemptId: string, env: NodeJS.ProcessEnv): Promise<never> {
  applySettings(env);
  const folder = new StateFolder(process.cwd());
  const running = () => {
    const state = loadState(folder, attemptId);
    return state?.step === "running" ? state.plan : undefined;
  };
  const plan = running();
  if (!plan) throw new Error("the job is not running there");
  const target =
    plan.runtime === "docker"
      ? await containerTarget(attemptId, ownerOf(folder), env)
      : processTarget(attemptId, plan, folder.attemptFolder(attemptId), env);

  let isLeaving = false;
  const leave = () => {
    if (isLeaving) return;
    isLeaving = true;
    void Promise.race([target.hangUp().catch(() => {}), sleep(10 * timing.attachPollMs)]).then(() => process.exit(0));
  };
  // On the local host it shares the CLI's terminal, and follows the CLI's lead.
  for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
  process.on("SIGHUP", leave).stdout.on("error", leave);

  let session: ServerHttp2Session | undefined;
  const server = createServer()
    .on("session", (opened) => {
      session = opened.on("close", leave);
    })
    .on("stream", (stream: ServerHttp2Stream, headers) =>
      serve(target, stream, headers).catch((error) => refuse(stream, error)),
    );
  process.stdout.write(`${ATTACH_GREETING}\n`);
  process.stdin.on("end", leave);
  server.emit("connection", Duplex.from({ readable: process.stdin, writable: process.stdout }).on("error", leave));

  while (running()) await sleep(timing.attachPollMs);
  // What is still on its way gets a moment to arrive.
  session?.close();
  await sleep(10 * timing.attachPollMs);
  process.exit(0);
}

async function serve(target: ExecTarget, stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  stream.on("error", () => {});
  const [, route, port] = headers[":path"]?.split("/") ?? [];
  if (route === "port") {
    const connection = await target.dial(Number(port));
    if (stream.destroyed) return void connection.destroy();
    stream.respond();
    splice(stream, connection);
  } else if (route === "resize") {
    await target.resize(terminalSize.parse(await json(stream)));
    stream.respond({}, { endStream: true });
  } else await exec(target, stream);
}

async function exec(target: ExecTarget, stream: ServerHttp2Stream & Readable): Promise<void> {
  const request = execRequest.parse(JSON.parse((await readLine(stream)) ?? ""));
  const begin = () => stream.headersSent || stream.respond({}, { waitForTrailers: true });
  const exitCode = await target.exec(request, stream, async (frame) => {
    begin();
    if (!stream.write(encodeFrame(frame))) await once(stream, "drain");
  });
  begin();
  stream.once("wantTrailers", () => stream.sendTrailers({ [EXIT_TRAILER]: exitCode })).end();
}

function refuse(stream: ServerHttp2Stream, error: unknown): void {
  if (stream.headersSent || stream.destroyed) stream.destroy();
  else stream.respond({ ":status": 502, [CAUSE_HEADER]: encodeURIComponent(messageOf(error)) }, { endStream: true });
}
