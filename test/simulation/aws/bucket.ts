// S3, as the functions call it and as hosts reach it with signed URLs. Here a URL is the object's key, and a signature of a real one's length.
import { dirname } from "node:path/posix";
import { StoreBusy, StoreFailure } from "../../../transfer/http.ts";

const PRICED_AS = { PutObject: "S3 writes", ListObjectsV2: "S3 lists", GetObject: "S3 reads" };

/** Most of a real signature is the session token of the function that has signed it. */
const SIGNATURE = `?${"s".repeat(1450)}`;

export class SimulatedBucket {
  /** By folder, and then by key. */
  #folders = new Map();

  constructor(world) {
    this.world = world;
  }

  get(key) {
    return this.#folders.get(dirname(key))?.get(key);
  }

  put(key, bytes) {
    if (!this.#folders.has(dirname(key))) this.#folders.set(dirname(key), new Map());
    this.#folders.get(dirname(key)).set(key, bytes);
  }

  /** The keys that start with `prefix` and have no slash after it. */
  keysUnder(prefix) {
    const folder = this.#folders.get(dirname(`${prefix}.`));
    return [...(folder?.keys() ?? [])].filter((key) => key.startsWith(prefix)).sort();
  }

  apiOf(operation) {
    return PRICED_AS[operation];
  }

  PutObject({ Key, Body }) {
    this.put(Key, Body);
  }

  ListObjectsV2({ Prefix, StartAfter, MaxKeys }) {
    const keys = this.keysUnder(Prefix).filter((key) => key > StartAfter);
    return { Contents: keys.slice(0, MaxKeys).map((Key) => ({ Key })) };
  }

  GetObject({ Key, Range }) {
    const [first, last] = Range.match(/\d+/g).map(Number);
    return { Body: { transformToByteArray: async () => this.get(Key).subarray(first, last + 1) } };
  }

  formFor(prefix) {
    return { url: "", fields: {}, prefix };
  }

  blobStore(call) {
    return {
      holds: (key, bytes) => call("S3", "S3 reads", () => this.get(key)?.length === bytes),
      read: (key, offset, length) => call("S3", "S3 reads", () => this.get(key)?.subarray(offset, offset + length)),
      downloadUrl: async (key) => key + SIGNATURE,
      uploadUrl: async (key) => ({ url: key, headers: {} }),
      deleteUnder: (prefix) =>
        call("S3", "S3 lists", () => {
          for (const key of this.keysUnder(prefix)) this.#folders.get(dirname(key)).delete(key);
        }),
      forHosts: { form: async (prefix) => this.formFor(prefix) },
    };
  }

  /** For the shim on `machine`, whose requests end with its `clock`. */
  clientFor(machine, clock) {
    const request = async (api, signal) => {
      await this.world.pass("upload", clock);
      signal?.throwIfAborted();
      if (!machine.isReachable) throw new StoreFailure("the transfer with S3 failed: connect ETIMEDOUT");
      if (this.world.faults.outageOf("S3")) throw new StoreBusy("S3 answered 503: Please reduce your request rate.");
      this.world.meter.use("calls");
      this.world.meter.use(api);
    };
    const bucket = this;
    return {
      async *download(url, signal) {
        await request("S3 reads", signal);
        yield bucket.get(url.replace(SIGNATURE, ""));
      },
      async post({ prefix }, name, content, signal) {
        await request("S3 writes", signal);
        bucket.put(prefix + name, Buffer.concat(content));
      },
    };
  }
}
