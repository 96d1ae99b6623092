// Serves the routes that core/api/routes.ts declares. A handler gets only what has passed its route's checks.
import type { Hono } from "hono";
import type { Route } from "../../core/api/route.ts";
import {
  type AnswerOf,
  type BodyOf,
  type ParamsOf,
  type QueryOf,
  type RouteKey,
  routes,
} from "../../core/api/routes.ts";
import { type Caller, requireAdmin } from "./caller.ts";
import { invalidBody, jsonBody, parseQuery } from "./problem.ts";

export interface RouteRequest<Key extends RouteKey> {
  params: ParamsOf<Key>;
  query: QueryOf<Key>;
  body: BodyOf<Key>;
  /** Not set on a route that takes a token. */
  caller: Caller;
  header(name: string): string | undefined;
  reply(answer: AnswerOf<Key>, status?: number, headers?: Record<string, string>): Response;
}

export type Api = Hono<{ Variables: { caller: Caller } }>;

/** The same table, typed so that a key gives its own route's types inside a generic function. */
const declared: { [Key in RouteKey]: Route<ParamsOf<Key>, QueryOf<Key>, BodyOf<Key>> } = routes;

export function serve<Key extends RouteKey>(
  api: Api,
  key: Key,
  handle: (request: RouteRequest<Key>) => Promise<Response>,
): void {
  const route = declared[key];
  const [method = "", path = ""] = key.split(" ");
  api.on(method, path.replace(/\{(\w+)\}/g, ":$1"), async (context) => {
    const { req } = context;
    const { caller } = context.var;
    if (route.access === "admin") requireAdmin(caller);
    const params = parseQuery(route.params, req.param(), "");
    const query = parseQuery(route.query, req.query());
    const body = route.body.parse(route.body.schema && (await jsonBody(context)), params);
    if (!body.ok) throw invalidBody(body.problems);
    return handle({
      params,
      query,
      body: body.value,
      caller,
      header: (name) => req.header(name),
      reply: (answer, status, headers) => Response.json(answer, { status, headers }),
    });
  });
}
