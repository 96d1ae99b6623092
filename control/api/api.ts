import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { monotonicFactory } from "ulid";
import { openApi } from "../../core/api/openapi.ts";
import { queries } from "../../core/api/routes.ts";
import { type Job, openAttempt } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { inputLimits } from "../../core/limits.ts";
import { accessRequest } from "../../core/protocol/attach.ts";
import { parseJob } from "../../core/spec/job-file.ts";
import { formatSize } from "../../core/units.ts";
import { addAttachKey } from "../hosts/attach.ts";
import { LinkUnavailable, willPass } from "../ports/passing-trouble.ts";
import { type Services, Unreachable } from "../ports/services.ts";
import { addArchiveRoutes, requireUploaded } from "./archives.ts";
import { bears } from "./bearer.ts";
import { type Api, type ApiContext, type Caller, requireOwner, viewFor } from "./caller.ts";
import { diagnose } from "./doctor.ts";
import { findJob, listJobs } from "./find.ts";
import { addFleetRoutes } from "./fleets.ts";
import { logResponse, readLog } from "./logs.ts";
import { offersFor } from "./offers.ts";
import { ApiError, invalidBody, jsonBody, parseBody, parseQuery } from "./problem.ts";
import { addSecretRoutes } from "./secrets.ts";
import { requireRole, submit } from "./submit.ts";

/** `identify` names the caller, or throws an `ApiError`. */
export function createApi(services: Services, identify: (context: Context) => Caller): Api {
  const { jobs, hosts, queues, clock, log } = services;
  const api: Api = new Hono();
  const newId = monotonicFactory();
  const view = (context: ApiContext, job: Job) => viewFor(context.var.caller, job, clock.now());

  // The one route that takes a host's own token in place of a caller's identity.
  api.post("/v1/doorbell/:host{[a-z0-9-]{1,60}}", async (context) => {
    const host = await hosts.get(context.req.param("host"));
    if (!host?.ssh || !bears(context.req.header("authorization"), host.ssh.doorbellToken)) {
      throw new ApiError(401, "Send the host's own token.");
    }
    await queues.check({ hosts: [host.name] });
    return context.body(null, 204);
  });

  api.use((context, next) => {
    context.set("caller", identify(context));
    return next();
  });
  api.use(bodyLimit({ maxSize: inputLimits.documentBytes, onError: tooLarge }));

  api.post("/v1/jobs", async (context) => {
    const spec = parseJob(await jsonBody(context));
    if (!spec.ok) throw invalidBody(spec.problems);
    requireRole(services, spec.value);
    await requireUploaded(services, context.var.caller.name, spec.value);
    const idempotencyKey = context.req.header("idempotency-key");
    const { job, isNew } = await submit(services, {
      freshId: newId(clock.now()),
      owner: context.var.caller.name,
      spec: spec.value,
      idempotencyKey,
    });
    return context.json(view(context, job), isNew ? 201 : 200, { location: `/v1/jobs/${job.id}` });
  });

  api.post("/v1/offers", async (context) => {
    const spec = parseJob(await jsonBody(context));
    if (!spec.ok) throw invalidBody(spec.problems);
    requireRole(services, spec.value);
    return context.json(await offersFor(services, spec.value));
  });

  api.get("/v1/jobs", async (context) =>
    context.json(await listJobs(jobs, parseQuery(queries.jobs, context.req.query()), (job) => view(context, job))),
  );

  api.get("/v1/jobs/:job", async (context) => {
    const job = await findJob(jobs, context);
    const attempt = openAttempt(job);
    const host = attempt && (await hosts.get(attempt.host));
    const hostSilence = host?.silence && { host: host.name, cause: host.silence.message };
    return context.json({ ...view(context, job), hostSilence });
  });

  api.get("/v1/jobs/:job/logs", async (context) => {
    const query = parseQuery(queries.logs, context.req.query());
    const page = await readLog(services, await findJob(jobs, context), query);
    return logResponse(page, context.req.header("accept"));
  });

  api.post("/v1/jobs/:job/stop", async (context) => {
    const found = await findJob(jobs, context, true);
    requireOwner(context.var.caller, found, "stop");
    const job = (await jobs.update(found.id, (latest) => stopRequested(latest, clock.now()), found)) ?? found;
    const attempt = openAttempt(job);
    // A queued job may have been keeping room from those behind it.
    await (attempt ? queues.check({ hosts: [attempt.host] }) : queues.dispatch({ jobIds: [job.id] }));
    return context.json(view(context, job), job.verdict ? 200 : 202);
  });

  api.post("/v1/jobs/:job/access", async (context) => {
    const { publicKey } = await parseBody(context, accessRequest);
    const job = await findJob(jobs, context, true);
    requireOwner(context.var.caller, job, "enter");
    const attempt = job.state === "running" ? openAttempt(job) : undefined;
    const host = attempt && (await hosts.get(attempt.host));
    if (!host) throw new ApiError(409, `${job.name} is not running: its state is ${job.state}.`);
    log.info("attach key added", { jobId: job.id, caller: context.var.caller.name });
    return context.json(await addAttachKey(services, host, attempt.id, publicKey));
  });

  api.get("/v1/doctor", async (context) =>
    context.json({ caller: context.var.caller.name, checks: await diagnose(services) }),
  );
  api.get("/v1/openapi.json", (context) => context.json(openApi()));

  addArchiveRoutes(api, services);
  addSecretRoutes(api, services);
  addFleetRoutes(api, services);

  api.notFound(({ req }) => new ApiError(404, `There is no route ${req.method} ${req.path}.`).toResponse());
  api.onError((error, { req }) => {
    if (error instanceof ApiError) return error.toResponse();
    if (error instanceof LinkUnavailable) return new ApiError(503, `${error.message}. Try again soon.`).toResponse();
    if (error instanceof Unreachable)
      return new ApiError(502, `Berth cannot reach the host: ${error.message}`).toResponse();
    log.error("request failed", { method: req.method, path: req.path, error });
    if (willPass(error))
      return new ApiError(503, `A service that Berth needs is busy (${error.name}). Try again soon.`).toResponse();
    return new ApiError(500, `Berth failed to serve the request (${error.name}). Its log has the cause.`).toResponse();
  });
  return api;
}

const tooLarge = () => new ApiError(413, `The body is over ${formatSize(inputLimits.documentBytes)}.`).toResponse();
