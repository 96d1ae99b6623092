// The routes that submit, read, stop and enter jobs.
import { monotonicFactory } from "ulid";
import { type Job, openAttempt } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { addAttachKey } from "../hosts/attach.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { requireUploaded } from "./archives.ts";
import { type Caller, requireOwner, viewFor } from "./caller.ts";
import { findJob, listJobs } from "./find.ts";
import { logResponse, readLog } from "./logs.ts";
import { offersFor } from "./offers.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";
import { requireRole, submit } from "./submit.ts";
import { explainWaits } from "./waits.ts";

export function addJobRoutes(api: Api, services: Services): void {
  const { hosts, clock, log } = services;
  const newId = monotonicFactory();
  const view = (caller: Caller, job: Job) => viewFor(caller, job, clock.now());

  serve(api, "POST /v1/jobs", async ({ body: spec, caller, header, reply }) => {
    requireRole(services, spec);
    await requireUploaded(services, caller.name, spec);
    const { job, isNew } = await submit(services, {
      freshId: newId(clock.now()),
      owner: caller.name,
      spec,
      idempotencyKey: header("idempotency-key"),
    });
    return reply(view(caller, job), isNew ? 201 : 200, { location: `/v1/jobs/${job.id}` });
  });

  serve(api, "POST /v1/offers", async ({ body: spec, reply }) => {
    requireRole(services, spec);
    return reply(await offersFor(services, spec));
  });

  serve(api, "GET /v1/jobs", async ({ query, caller, reply }) =>
    reply(await listJobs(services, query, (job) => view(caller, job))),
  );

  serve(api, "GET /v1/jobs/{job}", async ({ params, caller, reply }) => {
    const job = await explainWaits(services)(await findJob(services, params.job, caller));
    const attempt = openAttempt(job);
    const host = attempt && (await hosts.get(attempt.host));
    const hostSilence = host?.silence && { host: host.name, cause: host.silence.message };
    return reply({ ...view(caller, job), hostSilence });
  });

  serve(api, "GET /v1/jobs/{job}/logs", async ({ params, query, caller, header }) => {
    const page = await readLog(services, await findJob(services, params.job, caller), query);
    return logResponse(page, header("accept"));
  });

  serve(api, "POST /v1/jobs/{job}/stop", async ({ params, caller, reply }) => {
    const found = await findJob(services, params.job, caller, true);
    requireOwner(caller, found, "stop");
    const job = (await changeJob(services, found.id, (latest) => stopRequested(latest, clock.now()), found)) ?? found;
    return reply(view(caller, job), job.verdict ? 200 : 202);
  });

  serve(api, "POST /v1/jobs/{job}/access", async ({ params, body, caller, reply }) => {
    const job = await findJob(services, params.job, caller, true);
    requireOwner(caller, job, "enter");
    const attempt = job.state === "running" ? openAttempt(job) : undefined;
    const host = attempt && (await hosts.get(attempt.host));
    if (!host) throw new ApiError(409, `${job.name} is not running: its state is ${job.state}.`);
    log.info("attach key added", { jobId: job.id, caller: caller.name });
    return reply(await addAttachKey(services, host, attempt.id, body.publicKey));
  });
}
