// The routes that submit, read, stop, remove and enter jobs.
import { monotonicFactory } from "ulid";
import { isParent, type Job, openAttempt } from "../../core/job/job.ts";
import { stopRequested } from "../../core/job/lifecycle.ts";
import { stopQueuedChildren } from "../arrays/advance.ts";
import { addAttachKey } from "../hosts/attach.ts";
import { changeJob } from "../jobs/change.ts";
import { removeJob } from "../jobs/deletion.ts";
import type { Services } from "../ports/services.ts";
import { type Caller, requireOwner, viewFor } from "./caller.ts";
import { findJob } from "./find.ts";
import { listJobs } from "./list.ts";
import { logResponse, readLog } from "./logs.ts";
import { offersFor } from "./offers.ts";
import { ApiError } from "./problem.ts";
import { rerunOf } from "./rerun.ts";
import { type Api, serve } from "./router.ts";
import { earlierJob, requireRole, submit } from "./submit.ts";
import { requireUploaded } from "./uploads.ts";
import { explainWaits } from "./waits.ts";

export function addJobRoutes(api: Api, services: Services): void {
  const { jobs, hosts, clock, log } = services;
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

  serve(api, "POST /v1/jobs/{job}/rerun", async ({ params, body, caller, header, reply }) => {
    const old = await findJob(services, params.job, caller);
    requireOwner(caller, old, "rerun");
    // When the request is repeated, the old job's name has come to mean its rerun. So the name is what is compared.
    const request = { owner: old.owner, idempotencyKey: header("idempotency-key"), identity: [old.name, body] };
    const earlier = await earlierJob(services, request);
    if (earlier) return reply(view(caller, earlier), 200, { location: `/v1/jobs/${earlier.id}` });
    const rerun = await rerunOf(services, old, body);
    requireRole(services, rerun.spec);
    const { job, isNew } = await submit(services, { ...request, ...rerun, freshId: newId(clock.now()) });
    return reply(view(caller, job), isNew ? 201 : 200, { location: `/v1/jobs/${job.id}` });
  });

  serve(api, "POST /v1/offers", async ({ body: spec, reply }) => {
    requireRole(services, spec);
    return reply(await offersFor(services, spec));
  });

  serve(api, "GET /v1/jobs", async ({ query, caller, reply }) => reply(await listJobs(services, query, caller)));

  serve(api, "GET /v1/jobs/{job}", async ({ params, caller, reply }) => {
    const job = await explainWaits(services)(await findJob(services, params.job, caller));
    const attempt = openAttempt(job);
    const host = attempt && (await hosts.get(attempt.host));
    const hostSilence = host?.silence && { host: host.name, cause: host.silence.message };
    return reply({ ...view(caller, job), hostSilence });
  });

  serve(api, "GET /v1/jobs/{job}/logs", async ({ params, query, caller, header }) => {
    const page = await readLog(services, await findJob(services, params.job, caller), query);
    return logResponse(page, header("accept"), query.timestamps);
  });

  serve(api, "POST /v1/jobs/{job}/stop", async ({ params, caller, reply }) => {
    const found = await findJob(services, params.job, caller, true);
    requireOwner(caller, found, "stop");
    const job = (await changeJob(services, found.id, (latest) => stopRequested(latest, clock.now()), found)) ?? found;
    if (isParent(job)) await stopQueuedChildren(services, job);
    return reply(view(caller, job), job.verdict ? 200 : 202);
  });

  // By its id a job can be asked for again after it has been hidden, to learn when its deletion is done.
  serve(api, "POST /v1/jobs/{job}/remove", async ({ params, caller, reply }) => {
    const byId = await jobs.get(params.job);
    const found = byId?.removal ? byId : await findJob(services, params.job, caller);
    requireOwner(caller, found, "remove");
    if (found.parent)
      throw new ApiError(
        409,
        `A child cannot be deleted by itself. To delete the whole array: berth rm ${found.parent}`,
      );
    if (!found.verdict) throw new ApiError(409, `${found.name} has not ended. Stop it first: berth stop ${found.id}`);
    const job = await removeJob(services, found);
    if (!found.removal) log.info("job removed", { jobId: found.id, caller: caller.name });
    const isKeptForReruns = !!job?.removal?.isKeptForReruns;
    const isDone = !job || isKeptForReruns;
    return reply({ id: found.id, name: found.name, isDone, isKeptForReruns }, isDone ? 200 : 202);
  });

  serve(api, "POST /v1/jobs/{job}/access", async ({ params, body, caller, reply }) => {
    const job = await findJob(services, params.job, caller, true);
    requireOwner(caller, job, "enter");
    if (isParent(job))
      throw new ApiError(409, `${job.name} is an array. Name one of its children, as in ${job.name}:0.`);
    const attempt = job.state === "running" ? openAttempt(job) : undefined;
    const host = attempt && (await hosts.get(attempt.host));
    if (!host) throw new ApiError(409, `${job.name} is not running: its state is ${job.state}.`);
    log.info("attach key added", { jobId: job.id, caller: caller.name });
    return reply(await addAttachKey(services, host, attempt.id, body.publicKey));
  });
}
