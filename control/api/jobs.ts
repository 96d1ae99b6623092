// The routes that submit, read, stop, remove and enter jobs.

import { monotonicFactory } from "ulid";
import { rootIdOf } from "../../core/array/ids.ts";
import { isArray, isParent, isPipeline, type Job, openAttempt } from "../../core/job/job.ts";
import { stepIdsOf } from "../../core/pipeline/steps.ts";
import { submissionOf } from "../../core/team/audit.ts";
import { joinTeam } from "../../core/team/rules.ts";
import { readOpenChildren } from "../arrays/children.ts";
import { addAttachKey } from "../hosts/attach.ts";
import { removeJob } from "../jobs/deletion.ts";
import { stopJob, stopJobs } from "../jobs/stop.ts";
import type { Services } from "../ports/services.ts";
import { storeAuditEntry } from "../teams/audit.ts";
import { skipUnreadable } from "../unreadable.ts";
import type { Access } from "./access.ts";
import { requireAllowed } from "./admission.ts";
import { findById, findJob, nameOneChild } from "./find.ts";
import { listJobs } from "./list.ts";
import { logResponse, readLog } from "./logs.ts";
import { offersFor } from "./offers.ts";
import { readOutcomes } from "./outcomes.ts";
import { ApiError, invalidBody } from "./problem.ts";
import { rerunOf } from "./rerun.ts";
import { type Api, serve } from "./router.ts";
import { digest, earlierJob, submit, submitNew } from "./submit.ts";
import { explainWaits } from "./waits.ts";

export function addJobRoutes(api: Api, services: Services): void {
  const { hosts, clock } = services;
  const newId = monotonicFactory();

  const answerWith = (access: Access, { job, isNew }: { job: Job; isNew: boolean }) =>
    [access.viewOf(job), isNew ? 201 : 200, { location: `/v1/jobs/${job.id}` }] as const;

  serve(api, "POST /v1/jobs", async ({ body: work, access, header, reply }) => {
    const request = {
      freshId: newId(clock.now()),
      owner: access.caller.name,
      idempotencyKey: header("idempotency-key"),
    };
    return reply(...answerWith(access, await submitNew(services, { ...work, ...request, access })));
  });

  serve(api, "POST /v1/jobs/{job}/rerun", async ({ params, body, access, header, reply }) => {
    const old = await findJob(services, params.job, access);
    await access.require("rerun", old);
    // When the request is repeated, the old job's name has come to mean its rerun. So the name is what is compared.
    const request = { owner: old.owner, idempotencyKey: header("idempotency-key"), identity: [old.name, body] };
    const earlier = await earlierJob(services, request, digest(request.identity));
    if (earlier) return reply(...answerWith(access, { job: earlier, isNew: false }));
    const rerun = await rerunOf(services, access, old, body);
    return reply(
      ...answerWith(access, await submit(services, { ...request, ...rerun, access, freshId: newId(clock.now()) })),
    );
  });

  serve(api, "POST /v1/offers", async ({ body: work, access, reply }) => {
    if (work.steps)
      throw new ApiError(
        400,
        "Offers are for a single job, not a pipeline. Ask about one of the pipeline's jobs instead.",
      );
    requireAllowed(services, work);
    const joined = joinTeam(access.caller, work, access.teams);
    if (!joined.ok) throw invalidBody(joined.problems, 403);
    return reply(await offersFor(services, joined.work.spec));
  });

  serve(api, "GET /v1/jobs", async ({ query, access, reply }) => reply(await listJobs(services, query, access)));

  serve(api, "GET /v1/jobs/{job}", async ({ params, query, access, reply }) => {
    const job = await explainWaits(services)(await findJob(services, params.job, access, query.preferUnfinished));
    const attempt = openAttempt(job);
    const host = attempt && (await hosts.get(attempt.host).catch(skipUnreadable(services)));
    const hostSilence = host?.silence && { host: host.name, cause: host.silence.message };
    return reply({ ...access.viewOf(job), hostSilence });
  });

  serve(api, "GET /v1/jobs/{job}/outcomes", async ({ params, query, access, reply }) =>
    reply(await readOutcomes(services, await findJob(services, params.job, access), query.cursor)),
  );

  serve(api, "GET /v1/jobs/{job}/logs", async ({ params, query, access, header }) => {
    const page = await readLog(services, await findJob(services, params.job, access), query);
    return logResponse(page, header("accept"), query.timestamps);
  });

  serve(api, "POST /v1/jobs/{job}/stop", async ({ params, access, reply }) => {
    const found = await findJob(services, params.job, access, true);
    await access.require("stop", found);
    const job = found.verdict ? found : await access.perform("stop", found, () => stopOnRequest(services, found));
    return reply(access.viewOf(job), job.verdict ? 200 : 202);
  });

  // By its id a job can be asked for again after it has been hidden, to learn when its deletion is done.
  serve(api, "POST /v1/jobs/{job}/remove", async ({ params, access, reply }) => {
    const byId = await findById(services, params.job);
    const found = byId?.removal && access.allows("read", byId) ? byId : await findJob(services, params.job, access);
    await access.require("remove", found);
    const job = found.removal ? found : await access.perform("remove", found, () => removeOnRequest(services, found));
    const { isKeptForReruns = false, isKeptForInputs } = job?.removal ?? {};
    const isDone = !job || isKeptForReruns || !!isKeptForInputs;
    return reply({ id: found.id, name: found.name, isDone, isKeptForReruns, isKeptForInputs }, isDone ? 200 : 202);
  });

  serve(api, "POST /v1/jobs/{job}/access", async ({ params, body, access, reply }) => {
    const job = await findJob(services, params.job, access, true);
    return reply(await access.perform("attach", job, () => letIn(services, job, body.publicKey)));
  });
}

async function stopOnRequest(services: Services, found: Job): Promise<Job> {
  // Its ending would be missed by the steps that do not exist yet.
  if (found.step && !(await services.jobs.get(rootIdOf(found.id)))?.pipeline?.isMade)
    throw new ApiError(
      409,
      `The pipeline of ${found.name} is still being created. Try again soon, or stop the pipeline.`,
    );
  const job = (await stopJob(services, found.id, found)) ?? found;
  // So that no child starts after this answer. The advance that follows does the rest.
  await stopJobs(services, await queuedChildrenOf(services, job));
  return job;
}

async function removeOnRequest(services: Services, job: Job): Promise<Job | undefined> {
  if (job.parent)
    throw new ApiError(
      409,
      `A ${job.spec.cluster ? "node" : "child"} cannot be deleted by itself. To delete it with all the others: berth rm ${rootIdOf(job.id)}`,
    );
  if (!job.verdict) throw new ApiError(409, `${job.name} has not ended. Stop it first: berth stop ${job.id}`);
  // Until now the job's own record has been the audit log's word on its submission.
  await storeAuditEntry(services, job.id, submissionOf(job));
  services.log.info("job removed", { jobId: job.id });
  return removeJob(services, job);
}

async function letIn(services: Services, job: Job, publicKey: string) {
  if (isParent(job)) throw new ApiError(409, `${job.name} runs no command of its own. ${nameOneChild(job)}`);
  const attempt = job.state === "running" ? openAttempt(job) : undefined;
  const host = attempt && (await services.hosts.get(attempt.host));
  if (!host) throw new ApiError(409, `${job.name} is not running: its state is ${job.state}.`);
  return addAttachKey(services, host, attempt.id, publicKey);
}

/** The children that could start at any moment. A child that waits for another job is stopped when it is released. */
async function queuedChildrenOf(services: Services, job: Job): Promise<Job[]> {
  if (job.verdict) return [];
  if (isArray(job)) return (await readOpenChildren(services, job)).queued;
  const steps = isPipeline(job) ? await services.jobs.getAll(stepIdsOf(job), skipUnreadable(services)) : [];
  return steps.filter((step) => !step.verdict && !step.awaited && (step.state === "queued" || isArray(step)));
}
