// Archives as streams of entries. Nothing here holds more than a chunk in memory.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { posix } from "node:path";
import { extract, pack } from "tar-stream";
import type { Archive } from "../core/files/archive.ts";

export type Bytes = AsyncIterable<Buffer>;

export interface Entry {
  /** Relative to the archive's root, which is ".". */
  name: string;
  /** A `link` is another name for an earlier file, which `linkname` names. */
  type: "file" | "directory" | "symlink" | "link";
  mode: number;
  size: number;
  mtime: Date;
  linkname?: string;
  uid?: number;
  gid?: number;
  /** A file's content. It must be read before the next entry is asked for. */
  body?: Bytes;
}

/** The archive is at fault, so another try cannot help. */
export class BadArchive extends Error {
  override name = "BadArchive";
}

async function* chunksOf(stream: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
  for await (const chunk of stream) if (Buffer.isBuffer(chunk)) yield chunk;
}

/** Writes `source` to a stream of the tar library's, which are not quite Node's. */
async function pour(source: Bytes, sink: ReturnType<ReturnType<typeof pack>["entry"]>): Promise<void> {
  const closed = new AbortController();
  sink.on("error", () => {}).on("close", () => closed.abort());
  for await (const chunk of source) if (!sink.write(chunk)) await once(sink, "drain", { signal: closed.signal });
  sink.end(undefined);
}

/** Devices and pipes are left out. */
export async function* readTar(source: Bytes): AsyncGenerator<Entry> {
  const tar = extract();
  const poured = pour(source, tar).catch((error) => tar.destroy(error));
  try {
    for await (const entry of tar) {
      const { name, type, mode, size, mtime, linkname } = entry.header;
      const common = { name: posix.normalize(name).replace(/(?<=.)\/$/, ""), mode, mtime };
      if (type === "file") yield { ...common, type, size, body: chunksOf(entry) };
      else if (type === "directory" || type === "symlink" || type === "link")
        yield { ...common, type, size: 0, linkname };
      entry.resume();
    }
    await poured;
  } finally {
    tar.destroy();
  }
}

export async function* writeTar(entries: AsyncIterable<Entry>): AsyncGenerator<Buffer> {
  const tar = pack();
  const fill = async () => {
    for await (const { body, ...header } of entries) {
      await new Promise<void>((resolve, reject) => {
        // The plain header has room for ids up to 262,143 only, and a directory service gives out larger ones.
        const pax =
          Math.max(header.uid ?? 0, header.gid ?? 0) >= 2 ** 18 ? { uid: `${header.uid}`, gid: `${header.gid}` } : null;
        const sink = tar.entry({ ...header, pax }, (error) => (error ? reject(error) : resolve()));
        sink.on("error", reject);
        if (body) pour(body, sink).catch(reject);
      });
    }
    tar.finalize();
  };
  fill().catch((error) => tar.destroy(error));
  yield* chunksOf(tar);
}

/**
 * Passes on only entries that stay inside the root. Each must be in a folder that the archive itself has just made,
 * so none can be reached through `..` or through a link.
 */
export async function* confined(entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  const isInside = (name: string) => !/^\/|(^|\/)\.\.(\/|$)/.test(name);
  let folders: string[] | undefined;
  for await (const entry of entries) {
    const { name, type, linkname = "" } = entry;
    const depth = folders?.lastIndexOf(posix.dirname(name)) ?? -1;
    const isRoot = !folders && name === "." && (type === "file" || type === "directory");
    if (!isRoot && (depth < 0 || name === "." || !isInside(name) || (type === "link" && !isInside(linkname)))) {
      throw new BadArchive(`its archive has an entry outside its root: ${JSON.stringify(name)}`);
    }
    folders = [...(folders?.slice(0, depth + 1) ?? []), ...(type === "directory" ? [name] : [])];
    yield entry;
  }
}

/** Counts and hashes the bytes that pass through it. */
export class Tally {
  bytes = 0;
  readonly #hash = createHash("sha256");

  async *of(source: Bytes, onBytes: (count: number) => void = () => {}): AsyncGenerator<Buffer> {
    for await (const chunk of source) {
      this.bytes += chunk.length;
      this.#hash.update(chunk);
      onBytes(chunk.length);
      yield chunk;
    }
  }

  get archive(): Archive {
    return { sha256: this.#hash.copy().digest("hex"), bytes: this.bytes };
  }
}

/** Throws at the end, unless what passed was `expected`. */
export async function* verified(
  source: Bytes,
  expected: Pick<Archive, "sha256">,
  onBytes?: (count: number) => void,
): Bytes {
  const tally = new Tally();
  yield* tally.of(source, onBytes);
  if (tally.archive.sha256 !== expected.sha256) throw new Error("what arrived does not match its checksum");
}
