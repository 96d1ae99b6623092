import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { splice } from "../../transfer/streams.ts";

async function through(serve) {
  const listen = async (handle) => {
    const server = createServer({ allowHalfOpen: true }, handle).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    return () => connect({ port: server.address().port, host: "127.0.0.1", allowHalfOpen: true });
  };
  const far = await listen((socket) => serve(socket.on("error", () => {})));
  return (await listen((socket) => splice(socket, far())))();
}

it("carries the whole answer to a client that has ended its half", async () => {
  const client = await through((socket) => socket.resume().on("end", () => socket.end("x".repeat(2 ** 22))));
  expect(await text(client.end("question"))).toHaveLength(2 ** 22);
});

it("closes the connection of a server that streams, once its client has gone", async () => {
  let isClosed = false;
  const client = await through((socket) => {
    const timer = setInterval(() => socket.write("tick"), 5);
    socket.resume().on("close", () => {
      clearInterval(timer);
      isClosed = true;
    });
  });
  await once(client.end(), "data");
  client.destroy();
  await expect.poll(() => isClosed).toBe(true);
});
