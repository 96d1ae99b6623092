// How the shim's protocol is written: a line of JSON, and then the raw bytes of each `data` Buffer in it, which stands
// in the line as `{ "$bytes": LENGTH }`. Base64 would fill the heap with strings of a megabyte each.
import type { Writable } from "node:stream";
import type { Bytes } from "./tar.ts";

export function sendMessage(stream: Writable, message: object): void {
  const attached: Buffer[] = [];
  const line = JSON.stringify(message, (_key, value) => {
    // Looked at from above, since by the time that it is a Buffer's turn, it has made a list of numbers of itself.
    if (!Buffer.isBuffer(value?.data)) return value;
    attached.push(value.data);
    return { ...value, data: { $bytes: value.data.length } };
  });
  for (const part of [`${line}\n`, ...attached]) stream.write(part);
}

/** Skips everything up to the end of a line that ends in `greeting`, if there is one. Throws at a line that is no JSON. */
export async function* messagesIn(source: Bytes, greeting?: string): AsyncGenerator<unknown> {
  const chunks = source[Symbol.asyncIterator]();
  let rest: Buffer = Buffer.alloc(0);
  /** `lengthIn` says how much of a chunk completes what is being read, or -1 if it goes on. */
  async function read(lengthIn: (chunk: Buffer, before: number) => number): Promise<Buffer | undefined> {
    const parts: Buffer[] = [];
    for (let before = 0; ; ) {
      const length = lengthIn(rest, before);
      parts.push(length < 0 ? rest : rest.subarray(0, length));
      if (length >= 0) {
        rest = rest.subarray(length);
        return Buffer.concat(parts);
      }
      before += rest.length;
      const next = await chunks.next();
      if (next.done) return undefined;
      rest = next.value;
    }
  }
  const readLine = async () => (await read((chunk) => chunk.indexOf("\n") + 1 || -1))?.toString().trimEnd();

  let isGreeted = greeting === undefined;
  for (let line = await readLine(); line !== undefined; line = await readLine()) {
    if (!isGreeted) {
      isGreeted = line.endsWith(greeting ?? "");
      continue;
    }
    const holders: { data: { $bytes: number } | Buffer | undefined }[] = [];
    const message = JSON.parse(line, (_key, value) => {
      if (typeof value?.data?.$bytes === "number") holders.push(value);
      return value;
    });
    for (const holder of holders) {
      const size = Object(holder.data).$bytes;
      holder.data = await read((chunk, before) => (before + chunk.length >= size ? size - before : -1));
      if (!holder.data) return;
    }
    yield message;
  }
}
