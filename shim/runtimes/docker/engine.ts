// Calls to the Docker Engine API. dockerode would do, but loading it costs the shim 23 MB for gRPC and SSH code that
// it never runs.
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { json, text } from "node:stream/consumers";
import * as z from "zod";
import { codeOf, messageOf } from "../../../core/errors.ts";
import { formatDuration } from "../../../core/units.ts";
import type { Bytes } from "../../../transfer/tar.ts";
import { timing } from "../../timing.ts";
import { describeAddress, type EngineAddress } from "./address.ts";

/** The engine answered, and said no. */
export class EngineError extends Error {
  override name = "EngineError";
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const isAbsence = (error: unknown) => codeOf(error) === "ENOENT" || codeOf(error) === "ECONNREFUSED";

/** The engine did not answer. */
export class EngineGone extends Error {
  override name = "EngineGone";

  /** Nothing listens there, as opposed to something that is slow or broke off. */
  get isAbsent(): boolean {
    return isAbsence(this.cause);
  }
}

/** For `catch`: lets the given statuses pass as nothing. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof EngineError && statuses.includes(error.status))) throw error;
  };

export interface Call {
  query?: Record<string, string | number | boolean | object>;
  body?: unknown;
  /** A tar, in place of `body`. If reading it fails, so does the call, with that error. */
  upload?: Bytes;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Until the answer begins. */
  timeoutMs?: number;
}

/** No one version suits every engine: 20.10 stops at 1.41, and 29.0 starts at 1.44. */
const API = { oldest: 40, preferred: 44 };
const apiMinor = z.string().transform((version) => Number(version.split(".")[1]));
const versions = z.object({ ApiVersion: apiMinor, MinAPIVersion: apiMinor.default(0) });

export class Engine {
  readonly #address: EngineAddress;
  #prefix = "";

  constructor(address: EngineAddress) {
    this.#address = address;
  }

  async negotiate(): Promise<void> {
    const { ApiVersion, MinAPIVersion } = await this.json(versions, "GET", "/version", {
      timeoutMs: timing.enginePingMs,
    });
    if (ApiVersion < API.oldest)
      throw new Error(`its API is 1.${ApiVersion}, and Berth needs 1.${API.oldest} (Docker 19.03)`);
    this.#prefix = `/v1.${Math.min(ApiVersion, Math.max(MinAPIVersion, API.preferred))}`;
  }

  async json<T>(schema: z.ZodType<T>, method: string, path: string, call?: Call): Promise<T> {
    const response = await this.open(method, path, call);
    response.setTimeout(call?.timeoutMs ?? timing.engineCallMs, () => response.destroy());
    return schema.parse(await json(response).catch((error) => Promise.reject(this.#gone(error))));
  }

  async send(method: string, path: string, call?: Call): Promise<void> {
    (await this.open(method, path, call)).resume();
  }

  /** A stream of JSON values, one a line. */
  async *lines<T>(schema: z.ZodType<T>, method: string, path: string, call?: Call): AsyncGenerator<T> {
    const response = await this.open(method, path, call);
    try {
      for await (const line of createInterface({ input: response }))
        if (line.trim()) yield schema.parse(JSON.parse(line));
    } catch (error) {
      throw response.errored ? this.#gone(error) : error;
    } finally {
      response.destroy();
    }
  }

  /** Turns the call's connection into a stream both ways. */
  async hijack(path: string, call: Call): Promise<Socket> {
    const { socket } = await this.open("POST", path, { ...call, headers: { connection: "Upgrade", upgrade: "tcp" } });
    return socket.on("error", () => {});
  }

  async open(method: string, path: string, call: Call = {}): Promise<IncomingMessage> {
    const { query = {}, body, upload, headers, signal, timeoutMs = timing.engineCallMs } = call;
    const encode = (value: unknown) => (typeof value === "object" ? JSON.stringify(value) : String(value));
    const search = new URLSearchParams(
      Object.entries(query).map(([key, value]): [string, string] => [key, encode(value)]),
    );
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const target = { ...this.#address, method, path: `${this.#prefix}${path}${search.size > 0 ? `?${search}` : ""}` };
      // A connection for each call: one that is kept alive would still be answered by an engine that is shutting down.
      const sent = request({
        ...target,
        signal,
        agent: false,
        headers: { "content-type": upload ? "application/x-tar" : "application/json", ...headers },
      });
      const timer = setTimeout(() => sent.destroy(new Error(`no answer in ${formatDuration(timeoutMs)}`)), timeoutMs);
      sent.on("response", resolve).on("error", (error) => reject(this.#gone(error)));
      sent.on("response", () => clearTimeout(timer)).on("close", () => clearTimeout(timer));
      sent.on("upgrade", (upgraded, socket, head) => {
        socket.unshift(head);
        resolve(upgraded);
      });
      if (!upload) return void sent.end(body === undefined ? undefined : JSON.stringify(body));

      const source = Readable.from(upload, { objectMode: false }).on("error", (error) => {
        reject(error);
        sent.destroy();
      });
      source.pipe(sent).on("close", () => source.destroy());
    });
    const status = response.statusCode ?? 0;
    if (status < 400) return response.on("error", () => {});
    throw new EngineError(status, errorMessageIn(await text(response).catch(() => "")));
  }

  #gone(error: unknown): EngineGone {
    const where = describeAddress(this.#address);
    if (codeOf(error) === "EACCES") return new EngineGone(`this user may not use ${where}; add it to the docker group`);
    return new EngineGone(isAbsence(error) ? `nothing listens at ${where}` : `${where} failed: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

function errorMessageIn(body: string): string {
  try {
    return z.object({ message: z.string() }).parse(JSON.parse(body)).message;
  } catch {
    return body.trim();
  }
}
