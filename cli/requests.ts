// Sends the client's requests. Every call can safely be made twice, so each is made again if the connection fails.

import { setTimeout as sleep } from "node:timers/promises";
import type { ProblemDocument } from "../core/api/bodies.ts";
import { withQuery } from "../core/api/query.ts";
import type { AnswerOf, ParamsOf, QueryOf, RouteKey } from "../core/api/routes.ts";
import { messageOf } from "../core/errors.ts";
import { describeOlderRelease } from "../core/release.ts";
import { MINUTE, SECOND } from "../core/units.ts";
import { exitCodes, Failure, UnknownRoute, UPGRADE_HINT } from "./failure.ts";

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
/** In release 0.1.0, only these words tell a missing route from a missing job. So every release uses them. */
const NO_ROUTE = "There is no route ";

export class Requests {
  readonly transport: Transport;
  answeredAt = 0;
  readonly #laterRetryForMs: number;
  #retryForMs = RETRY_FOR_MS.first;

  constructor(transport: Transport, isPatient: boolean) {
    this.transport = transport;
    this.#laterRetryForMs = isPatient ? RETRY_FOR_MS.later : 0;
  }

  async toRoute<Key extends RouteKey>(
    key: Key,
    params: ParamsOf<Key>,
    inputs: Inputs<Key> = {},
  ): Promise<AnswerOf<Key>> {
    const method = key.slice(0, key.indexOf(" "));
    return (await this.json<AnswerOf<Key>>(method, pathOf(key, params, inputs.query), inputs.body)).answer;
  }

  json<T>(
    method: string,
    path: string,
    body?: unknown,
    headers: Record<string, string> = {},
  ): Promise<{ answer: T; status: number }> {
    const request = { method, body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
    // The server built it from the schema that `T` comes from. Parsing again would drop a newer server's fields.
    return this.send(path, request, async (response) => ({
      answer: JSON.parse(await response.text()),
      status: response.status,
    }));
  }

  async send<T>(path: string, request: Parameters<Transport>[1], read: (response: Answer) => Promise<T>): Promise<T> {
    const deadline = Date.now() + this.#retryForMs;
    for (let tries = 1; ; tries++) {
      let isFinal = false;
      try {
        const response = await this.transport(path, { ...request, signal: AbortSignal.timeout(REQUEST_MS) });
        this.#retryForMs = this.#laterRetryForMs;
        if (response.status < 500) this.answeredAt = Date.now();
        if (response.ok) return await read(response);
        const answer = JSON.parse(await response.text());
        if (response.status === 404 && answer.detail?.startsWith(NO_ROUTE)) throw new UnknownRoute(answer.detail);
        const isUsers = response.status < 500 && response.status !== 429;
        // A 502 is a host that failed the control plane.
        isFinal = response.status === 502 && tries >= TRIES;
        const message = answer.errors ? describeInvalidBody(answer) : (answer.detail ?? answer.message);
        const mayHaveRemovedIt = response.status === 404 && tries > 1 && isRemoval(path, request.method);
        throw new Failure(
          mayHaveRemovedIt ? `${message} An earlier try of this request failed, but may have removed it.` : message,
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

const isRemoval = (path: string, method?: string) => method === "DELETE" || path.endsWith("/remove");

/** An older control plane takes a new key for a mistake, and may even suggest another key in its place. */
function describeInvalidBody({ detail, release }: ProblemDocument): string {
  const older = describeOlderRelease(release);
  return older ? `${detail}\n${older} ${UPGRADE_HINT}` : detail;
}

interface Inputs<Key extends RouteKey> {
  query?: { [Name in keyof QueryOf<Key>]?: string | number | boolean };
  body?: unknown;
}

/** The client imports only the routes' types, since loading their schemas would slow every command's start. */
export function pathOf<Key extends RouteKey>(
  key: Key,
  params: ParamsOf<Key>,
  query: Inputs<Key>["query"] = {},
): string {
  const values = new Map<string, unknown>(Object.entries(params));
  const path = key
    .slice(key.indexOf(" ") + 1)
    .replace(/\{(\w+)\}/g, (_, name) => asPathSegment(String(values.get(name))));
  return withQuery(path, query);
}

/** A URL drops an empty segment, and one of dots however it is encoded. The request would then go to another route. */
function asPathSegment(value: string): string {
  if (["", ".", ".."].includes(value))
    throw new Failure(
      `Berth cannot look anything up by "${value}". Give an id, or another name.`,
      exitCodes.usage,
      404,
    );
  return encodeURIComponent(value);
}
