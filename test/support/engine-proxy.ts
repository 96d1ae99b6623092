import { once } from "node:events";
import { chmodSync } from "node:fs";
import { createServer, request } from "node:http";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { json, text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Berth } from "./berth.ts";
import { scratchFolder } from "./scratch.ts";

/**
 * Stands between a shim and the engine. `ignores(request)` leaves a call unanswered, `rewrite(request)` may return a
 * function that changes an answer's text, and `onRequest` is told of each call once the engine has it. `hostConfig` is
 * added to the settings of every container that is created. A call goes on only when `delay(request)` has resolved, and its
 * answer only when `delayAnswer(request)` has.
 */
export async function proxyTo(engine, behaviour) {
  const {
    ignores = () => false,
    rewrite = () => undefined,
    onRequest = () => {},
    delay,
    delayAnswer,
    hostConfig,
  } = behaviour;
  const socket = join(scratchFolder("proxy"), "docker.sock");
  const server = createServer(async (incoming, outgoing) => {
    if (ignores(incoming)) return;
    await delay?.(incoming);
    const { method, url: path, headers } = incoming;
    let body = incoming;
    if (hostConfig && path.includes("/containers/create")) {
      const config = await json(incoming);
      const changed = Buffer.from(JSON.stringify({ ...config, HostConfig: { ...config.HostConfig, ...hostConfig } }));
      delete headers["transfer-encoding"];
      headers["content-length"] = changed.length;
      body = Readable.from(changed);
    }
    const onward = request({ socketPath: engine.socket, method, path, headers, agent: false }, async (answer) => {
      await delayAnswer?.(incoming);
      const change = rewrite(incoming);
      const { "content-length": _, "transfer-encoding": __, ...kept } = answer.headers;
      outgoing.writeHead(answer.statusCode, kept).flushHeaders();
      if (change) outgoing.end(change(await text(answer)));
      else answer.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    body.pipe(onward.on("error", () => outgoing.destroy()));
    onward.on("finish", () => onRequest(incoming));
    outgoing.on("close", () => onward.destroy());
  });
  await once(server.listen(socket), "listening");
  chmodSync(dirname(socket), 0o755);
  chmodSync(socket, 0o666);
  return { socket, server: server.unref() };
}

/** A local mode that reaches the engine through such a proxy. */
export async function behindProxy(engine, { env = {}, ...behaviour }) {
  const { socket, server } = await proxyTo(engine, behaviour);
  const berth = await new Berth({ ...engine.env, DOCKER_HOST: `unix://${socket}`, ...env }).start();
  onTestFinished(async () => {
    await berth.stop();
    server.closeAllConnections();
    server.close();
  });
  return berth;
}

/** A `rewrite` for an engine whose flag misses every kill for memory. */
export const clearOomFlag = ({ url }) =>
  url.includes("/json") && ((answer) => answer.replace('"OOMKilled":true', '"OOMKilled":false'));
