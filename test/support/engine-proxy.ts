import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { Berth } from "./berth.ts";
import { scratchFolder } from "./scratch.ts";

/**
 * A local mode that reaches the engine through a proxy. `ignores(request)` leaves a call unanswered, and
 * `rewrite(request)` may return a function that changes an answer's text.
 */
export async function behindProxy(engine, { ignores = () => false, rewrite = () => undefined, env = {} }) {
  const socket = join(scratchFolder("proxy"), "docker.sock");
  const server = createServer((incoming, outgoing) => {
    if (ignores(incoming)) return;
    const { method, url: path, headers } = incoming;
    const onward = request({ socketPath: engine.socket, method, path, headers, agent: false }, async (answer) => {
      const change = rewrite(incoming);
      outgoing.writeHead(answer.statusCode).flushHeaders();
      if (change) outgoing.end(change(await text(answer)));
      else answer.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => onward.destroy());
  });
  await once(server.listen(socket), "listening");
  const berth = await new Berth({ ...engine.env, DOCKER_HOST: `unix://${socket}`, ...env }).start();
  onTestFinished(async () => {
    await berth.stop();
    server.closeAllConnections();
    server.close();
  });
  return berth;
}
