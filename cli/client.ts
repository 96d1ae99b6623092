// The HTTP API, typed. Every call can safely be made twice, so each is made again if the connection fails.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { CheckList, JobPage, OfferList, OutputList, SecretList, UploadTicket } from "../core/api/bodies.ts";
import type { FleetView } from "../core/api/fleet-view.ts";
import type { AnswerOf, ParamsOf, QueryOf, RouteKey } from "../core/api/routes.ts";
import { messageOf } from "../core/errors.ts";
import type { Archive } from "../core/files/archive.ts";
import type { FleetRequest } from "../core/host/ssh.ts";
import type { JobView } from "../core/job/job.ts";
import type { Access } from "../core/protocol/attach.ts";
import { coalesce, decodeFrames, type Frame, rawLog } from "../core/protocol/log-frames.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import { exitCodes, Failure } from "./failure.ts";

/** As much of a `Response` as is used, so that local mode need not load `fetch`. */
export type Answer = Pick<Response, "ok" | "status" | "text" | "arrayBuffer"> & { headers: Pick<Headers, "get"> };

/** Sends one request to a control plane, with whatever credentials it takes. */
export type Transport = (
  path: string,
  request: { method?: string; headers: Record<string, string>; body?: string; signal?: AbortSignal },
) => Promise<Answer>;

const REQUEST_MS = 30 * SECOND;
/** How long a command keeps trying: one that has been answered before rides out a restart, or a full disk. */
const RETRY_FOR_MS = { first: 0, later: 1 * MINUTE };
const TRIES = 3;

export class Client {
  readonly #transport: Transport;
  #retryForMs = RETRY_FOR_MS.first;
  #laterRetryForMs = RETRY_FOR_MS.later;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** One that fails soon, for a caller who will ask again anyway. */
  impatient(): Client {
    const client = new Client(this.#transport);
    client.#laterRetryForMs = 0;
    return client;
  }

  /** `job` is a job file's content. */
  submit(job: unknown, idempotencyKey: string = randomUUID()): Promise<JobView> {
    return this.#request("POST /v1/jobs", {}, { body: job, headers: { "idempotency-key": idempotencyKey } });
  }

  offers(job: unknown): Promise<OfferList> {
    return this.#request("POST /v1/offers", {}, { body: job });
  }

  job(reference: string): Promise<JobView> {
    return this.#request("GET /v1/jobs/{job}", { job: reference });
  }

  jobPage(query: { all: boolean; limit?: number; cursor?: string }): Promise<JobPage> {
    return this.#request("GET /v1/jobs", {}, { query: { ...query, limit: query.limit || undefined } });
  }

  async *jobs(all: boolean): AsyncGenerator<JobView> {
    for (let cursor: string | null = ""; cursor !== null; ) {
      const page = await this.jobPage({ all, cursor });
      yield* page.jobs;
      cursor = page.next;
    }
  }

  /** With `live`, a running job's log is read to its very end, and `pauseMs` may say that the page has reached it. */
  logs(
    reference: string,
    attempt: number,
    cursor: number,
    live = false,
  ): Promise<{ frames: Frame[]; next: number; complete: boolean; pauseMs?: number }> {
    const path = pathOf("GET /v1/jobs/{job}/logs", { job: reference }, { attempt, cursor, live });
    return this.#send(path, { headers: { accept: rawLog.type } }, async (response) => ({
      frames: coalesce(decodeFrames(Buffer.from(await response.arrayBuffer())).frames),
      next: Number(response.headers.get(rawLog.next)),
      complete: response.headers.get(rawLog.complete) === "true",
      pauseMs: Number(response.headers.get(rawLog.pauseMs)) || undefined,
    }));
  }

  stop(reference: string): Promise<JobView> {
    return this.#request("POST /v1/jobs/{job}/stop", { job: reference });
  }

  uploadTicket(archive: Archive): Promise<UploadTicket> {
    return this.#request("POST /v1/files", {}, { body: archive });
  }

  async outputs(reference: string, attempt?: number): Promise<OutputList["outputs"]> {
    const query = { attempt: attempt || undefined };
    return (await this.#request("GET /v1/jobs/{job}/outputs", { job: reference }, { query })).outputs;
  }

  async outputUrl(
    reference: string,
    { path, attempt }: { path: string; attempt: number },
    part: number,
  ): Promise<string> {
    const query = { path, attempt, part };
    return (await this.#request("GET /v1/jobs/{job}/outputs/part", { job: reference }, { query })).url;
  }

  /** Lets `publicKey` into the running job for a short while. */
  access(reference: string, publicKey: string): Promise<Access> {
    return this.#request("POST /v1/jobs/{job}/access", { job: reference }, { body: { publicKey } });
  }

  doctor(): Promise<CheckList> {
    return this.#request("GET /v1/doctor", {});
  }

  async secrets(): Promise<SecretList["secrets"]> {
    return (await this.#request("GET /v1/secrets", {})).secrets;
  }

  setSecret(name: string, value: string): Promise<{ name: string }> {
    return this.#request("PUT /v1/secrets/{name}", { name }, { body: { value } });
  }

  removeSecret(name: string): Promise<{ name: string }> {
    return this.#request("DELETE /v1/secrets/{name}", { name });
  }

  async fleets(): Promise<FleetView[]> {
    const fleets = new Map<string, FleetView>();
    for (let cursor: string | null = ""; cursor !== null; ) {
      const page: AnswerOf<"GET /v1/fleets"> = await this.#request("GET /v1/fleets", {}, { query: { cursor } });
      // A fleet can run over the end of a page.
      for (const fleet of page.fleets)
        fleets.set(fleet.name, { ...fleet, hosts: [...(fleets.get(fleet.name)?.hosts ?? []), ...fleet.hosts] });
      cursor = page.next;
    }
    return [...fleets.values()];
  }

  /** For a cloud fleet, `request` is its file's content. */
  applyFleet(name: string, request: FleetRequest | { nodes: unknown }): Promise<FleetView> {
    return this.#request("PUT /v1/fleets/{name}", { name }, { body: request });
  }

  /** Here and in `removeFleet`, `name` is a fleet's or one host's. */
  drain(name: string, undo: boolean): Promise<FleetView> {
    return this.#request("POST /v1/fleets/{name}/drain", { name }, { query: { undo } });
  }

  removeFleet(name: string, force: boolean): Promise<FleetView> {
    return this.#request("DELETE /v1/fleets/{name}", { name }, { query: { force } });
  }

  call<T>(method: string, path: string, body?: unknown, headers: Record<string, string> = {}): Promise<T> {
    const request = { method, body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
    // The server built it from the schema that `T` comes from. Parsing again would drop a newer server's fields.
    return this.#send(path, request, async (response) => JSON.parse(await response.text()));
  }

  #request<Key extends RouteKey>(
    key: Key,
    params: ParamsOf<Key>,
    { query, body, headers }: Inputs<Key> = {},
  ): Promise<AnswerOf<Key>> {
    return this.call(key.slice(0, key.indexOf(" ")), pathOf(key, params, query), body, headers);
  }

  async #send<T>(path: string, request: Parameters<Transport>[1], read: (response: Answer) => Promise<T>): Promise<T> {
    const deadline = Date.now() + this.#retryForMs;
    for (let tries = 1; ; tries++) {
      let isFinal = false;
      try {
        const response = await this.#transport(path, { ...request, signal: AbortSignal.timeout(REQUEST_MS) });
        this.#retryForMs = this.#laterRetryForMs;
        if (response.ok) return await read(response);
        const answer = JSON.parse(await response.text());
        const isUsers = response.status < 500 && response.status !== 429;
        // A 502 is a host that failed the control plane.
        isFinal = response.status === 502 && tries >= TRIES;
        throw new Failure(
          answer.detail ?? answer.message,
          isUsers ? exitCodes.usage : exitCodes.berth,
          response.status,
        );
      } catch (error) {
        const failure = error instanceof Failure ? error : new Failure(`Berth did not answer: ${messageOf(error)}`);
        if (
          isFinal ||
          (error instanceof Failure && error.exitCode === exitCodes.usage) ||
          (tries >= TRIES && Date.now() > deadline)
        )
          throw failure;
        await sleep(Math.min(50 * 2 ** tries, 2 * SECOND));
      }
    }
  }
}

interface Inputs<Key extends RouteKey> {
  query?: Partial<QueryOf<Key>>;
  body?: unknown;
  headers?: Record<string, string>;
}

/** The client imports only the routes' types, since loading their schemas would slow every command's start. */
function pathOf<Key extends RouteKey>(key: Key, params: ParamsOf<Key>, query: Inputs<Key>["query"] = {}): string {
  const values = new Map<string, unknown>(Object.entries(params));
  const path = key
    .slice(key.indexOf(" ") + 1)
    .replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(String(values.get(name))));
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return search.size > 0 ? `${path}?${search}` : path;
}
