// A host decides how long to go on trying from the kind of a transfer's error.
import { once } from "node:events";
import { createServer, globalAgent } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { download } from "../../transfer/http.ts";

async function storeThat(answer) {
  const server = createServer((_, response) => answer(response)).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}/key?signature=secret` };
}

const errorFrom = (url) => buffer(download(url)).catch((error) => error);

/** Stands for the minute after which a quiet socket times out. */
function timeOutSockets() {
  for (const socket of Object.values(globalAgent.sockets).flat()) socket.emit("timeout");
}

it.each([
  ["answers 503", "StoreBusy", (response) => response.writeHead(503).end()],
  ["answers 403", "StoreFailure", (response) => response.writeHead(403).end()],
  ["answers 404", "NotInStore", (response) => response.writeHead(404).end()],
  ["resets the connection", "ConnectionBroken", (response) => response.socket.resetAndDestroy()],
  ["stops in the middle", "ConnectionBroken", (response) => response.write("some", () => response.destroy())],
  ["never answers", "ConnectionBroken", timeOutSockets],
])("takes a store that %s for %s", async (_, name, answer) => {
  const error = await errorFrom((await storeThat(answer)).url);
  expect([error.name, error.message]).toEqual([name, expect.not.stringContaining("secret")]);
});

it("does not wait long for a store that cannot be reached at all", async () => {
  const { server, url } = await storeThat(() => {});
  await once(server.close(), "close");
  expect((await errorFrom(url)).name).toBe("StoreFailure");
});
