import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, it } from "vitest";
import { messagesIn, sendMessage } from "../../transfer/messages.ts";

it("gives back any messages and their bytes, after any noise, however the stream is cut up", async () => {
  const holder = fc.record({ text: fc.string({ unit: "binary" }), data: fc.uint8Array().map(Buffer.from) });
  const message = fc.record({ env: fc.constant({ data: "text" }), list: fc.array(holder, { maxLength: 3 }) });
  await fc.assert(
    fc.asyncProperty(fc.array(message, { maxLength: 4 }), fc.integer({ min: 1, max: 50 }), async (messages, size) => {
      const stream = new PassThrough();
      stream.write("Welcome\n{no newline hello\n");
      for (const one of messages) sendMessage(stream, one);
      const bytes = await buffer(stream.end());
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      expect(await Readable.from(messagesIn(Readable.from(chunks), "hello")).toArray()).toEqual(messages);
    }),
  );
});
