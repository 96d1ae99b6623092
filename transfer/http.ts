// Streams to and from signed URLs. A URL is as good as a password, so no error repeats one.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage, RequestOptions } from "node:http";
import { pipeline } from "node:stream/promises";
import { codeOf, messageOf } from "../core/errors.ts";
import type { UploadForm } from "../core/files/archive.ts";
import { formatDuration, MINUTE } from "../core/units.ts";
import type { Bytes } from "./tar.ts";

/** How a host reaches the blob store. */
export interface StoreClient {
  download: typeof download;
  post: typeof post;
}

/** The store could not be reached, or refused a request. */
export class StoreFailure extends Error {
  override name = "StoreFailure";
}

/** The store says that it is throttling its callers, or has a fault of its own. That passes. */
export class StoreBusy extends StoreFailure {
  override name = "StoreBusy";
}

/** A connection was made, and then broke or stood still. A store under load does that, and so do some firewalls. */
export class ConnectionBroken extends StoreFailure {
  override name = "ConnectionBroken";
}

export class NotInStore extends Error {
  override name = "NotInStore";
}

const BUSY_STATUSES = [429, 500, 502, 503, 504];

const STALL_MS = 1 * MINUTE;

/** If the store cannot be reached at all, that is more likely the host's own fault than the store's. */
function failureOf(host: string, error: unknown): Error {
  const message = `the transfer with ${host} failed: ${messageOf(error)}`;
  const isBroken = error instanceof ConnectionBroken || codeOf(error) === "ECONNRESET" || codeOf(error) === "EPIPE";
  return isBroken ? new ConnectionBroken(message) : new StoreFailure(message);
}

async function send(url: string, options: RequestOptions, body: Bytes | Buffer[] = []): Promise<IncomingMessage> {
  const { protocol, host } = new URL(url);
  const { request } = await (protocol === "https:" ? import("node:https") : import("node:http"));
  const sent = request(url, { ...options, timeout: STALL_MS });
  sent.on("timeout", () => {
    const message = `nothing moved for ${formatDuration(STALL_MS)}`;
    sent.destroy(sent.socket?.connecting ? new Error(message) : new ConnectionBroken(message));
  });
  // A refusal can come before the whole body has gone, and says more than the broken pipe that follows it.
  const failed = pipeline(body, sent).then(() => new Promise<never>(() => {}));
  const [response]: IncomingMessage[] = await Promise.race([once(sent, "response"), failed]).catch((error) => {
    throw failureOf(host, error);
  });
  if (response?.statusCode && response.statusCode < 300) return response;

  const [opening = ""] = (await response?.take(1).toArray()) ?? [];
  const [, cause] = /(?:<Message>|"detail":")([^<"]*)/.exec(String(opening)) ?? [];
  sent.destroy();
  const message = `${host} answered ${response?.statusCode}${cause ? `: ${cause}` : ""}`;
  if (response?.statusCode === 404) throw new NotInStore(message);
  throw BUSY_STATUSES.includes(response?.statusCode ?? 0) ? new StoreBusy(message) : new StoreFailure(message);
}

export async function* download(url: string, signal?: AbortSignal): Bytes {
  const response = await send(url, { signal });
  try {
    yield* response;
  } catch (error) {
    throw failureOf(new URL(url).host, error);
  }
}

export async function put(url: string, headers: Record<string, string>, body: Bytes | Buffer[]): Promise<void> {
  (await send(url, { method: "PUT", headers }, body)).resume();
}

export async function post({ url, fields, prefix }: UploadForm, name: string, content: Buffer[], signal?: AbortSignal) {
  // Written out here, since FormData would copy the content twice.
  const boundary = randomUUID();
  const opening = (field: string) => `--${boundary}\r\nContent-Disposition: form-data; name=${field}\r\n\r\n`;
  const text = Object.entries({ ...fields, key: prefix + name }).map(
    ([key, value]) => `${opening(`"${key}"`)}${value}\r\n`,
  );
  const body = [
    Buffer.from(text.join("") + opening('"file"; filename="file"')),
    ...content,
    Buffer.from(`\r\n--${boundary}--\r\n`),
  ];
  const headers = {
    "content-type": `multipart/form-data; boundary=${boundary}`,
    "content-length": body.reduce((sum, { length }) => sum + length, 0),
  };
  (await send(url, { method: "POST", headers, signal }, body)).resume();
}
