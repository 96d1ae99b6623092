import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { openApi } from "../../core/api/openapi.ts";
import { withRing } from "../../core/host/silence.ts";
import { inputLimits } from "../../core/limits.ts";
import { RELEASE } from "../../core/release.ts";
import type { Caller } from "../../core/team/access.ts";
import { formatSize } from "../../core/units.ts";
import { LinkUnavailable, willPass } from "../ports/passing-trouble.ts";
import { type Services, Unreachable } from "../ports/services.ts";
import { UnreadableRecord } from "../ports/store.ts";
import { Access } from "./access.ts";
import { addArchiveRoutes } from "./archives.ts";
import { bears } from "./bearer.ts";
import { diagnose } from "./doctor.ts";
import { addFleetRoutes } from "./fleets.ts";
import { addJobRoutes } from "./jobs.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";
import { addScheduleRoutes } from "./schedules.ts";
import { addSecretRoutes } from "./secrets.ts";
import { addTeamRoutes } from "./teams.ts";

/** `identify` names the caller, or throws an `ApiError`. */
export function createApi(services: Services, identify: (context: Context) => Caller): Api {
  const { hosts, queues, clock, log } = services;
  const api: Api = new Hono();

  // This route takes a host's own token, so it comes before the check of the caller's identity.
  serve(api, "POST /v1/doorbell/{host}", async ({ params, query, header }) => {
    const host = await hosts.get(params.host);
    if (!host?.ssh || !bears(header("authorization"), host.ssh.doorbellToken)) {
      throw new ApiError(401, "Send the host's own token.");
    }
    await hosts.update(host.name, (latest) => withRing(latest, clock.now()), host);
    if (!query.heartbeat) await queues.check({ hosts: [host.name] });
    return new Response(null, { status: 204 });
  });

  api.use(async (context, next) => {
    context.set("access", await Access.of(services, identify(context)));
    return next();
  });
  // A GET has no body, and asking it for one would take more time than most answers do.
  const limitBody = bodyLimit({ maxSize: inputLimits.documentBytes, onError: tooLarge });
  api.use((context, next) => (context.req.method === "GET" ? next() : limitBody(context, next)));

  serve(api, "GET /v1/doctor", async ({ access, reply }) =>
    reply({ caller: access.caller.name, checks: await diagnose(services), release: RELEASE }),
  );
  serve(api, "GET /v1/openapi.json", async ({ reply }) => reply(openApi()));
  addJobRoutes(api, services);
  addArchiveRoutes(api, services);
  addScheduleRoutes(api, services);
  addSecretRoutes(api, services);
  addFleetRoutes(api, services);
  addTeamRoutes(api, services);

  api.notFound(({ req }) => new ApiError(404, `There is no route ${req.method} ${req.path}.`).toResponse());
  api.onError((error, { req }) => {
    if (error instanceof ApiError) return error.toResponse();
    if (error instanceof LinkUnavailable) return new ApiError(503, `${error.message}. Try again soon.`).toResponse();
    if (error instanceof Unreachable)
      return new ApiError(502, `Berth cannot reach the host: ${error.message}`).toResponse();
    if (error instanceof UnreadableRecord) return new ApiError(500, error.message).toResponse();
    log.error("request failed", { method: req.method, path: req.path, error });
    if (willPass(error))
      return new ApiError(503, `A service that Berth needs is busy (${error.name}). Try again soon.`).toResponse();
    return new ApiError(500, `Berth failed to serve the request (${error.name}). Its log has the cause.`).toResponse();
  });
  return api;
}

const tooLarge = () => new ApiError(413, `The body is over ${formatSize(inputLimits.documentBytes)}.`).toResponse();
