import { createHash } from "node:crypto";
import { awaitedIn, awaiting } from "../../core/dependency/waiting.ts";
import { messageOf } from "../../core/errors.ts";
import { isPipeline, type Job } from "../../core/job/job.ts";
import { newJob } from "../../core/job/lifecycle.ts";
import { inputLimits, timeouts } from "../../core/limits.ts";
import { referencesIn } from "../../core/spec/dependencies.ts";
import { envWarnings } from "../../core/spec/env-warnings.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import type { Work } from "../../core/spec/pipeline-file.ts";
import { submissionOf } from "../../core/team/audit.ts";
import { joinTeam } from "../../core/team/rules.ts";
import { teamNameOf } from "../../core/team/team.ts";
import { epochSeconds } from "../../core/units.ts";
import { listWithTargets } from "../dependencies/listing.ts";
import { setGoing } from "../jobs/create.ts";
import { makeSteps, storeUnmadeSteps } from "../pipelines/make.ts";
import type { Services } from "../ports/services.ts";
import { storeAuditEntry } from "../teams/audit.ts";
import type { Access } from "./access.ts";
import { admitToTeam, requireAllowed, requireFormat2 } from "./admission.ts";
import { ApiError, invalidBody } from "./problem.ts";
import { keepTargetsFor, withTargets } from "./targets.ts";
import { requireUploaded } from "./uploads.ts";

export interface Submission extends Work {
  /** The id that it gets, unless its key has been used before. */
  freshId: string;
  /** The caller's, who is the owner too unless an admin runs somebody's job again. */
  access: Access;
  owner: string;
  idempotencyKey?: string;
  /** What makes two requests with one key the same. @default - the specs */
  identity?: unknown;
  /** Makes the new job's record into a rerun's, a schedule's or a task's. */
  adapt?(job: Job): Promise<Job>;
}

/** Every way of submitting a file goes through here, so the same rules hold for all. */
export async function submitNew(services: Services, submission: Submission): Promise<{ job: Job; isNew: boolean }> {
  await requireUploaded(services, submission.owner, submission);
  return submit(services, submission);
}

/** The submission's files must have been uploaded. */
export async function submit(services: Services, submission: Submission): Promise<{ job: Job; isNew: boolean }> {
  const { jobs, clock, log } = services;
  const { freshId, access, owner, adapt } = submission;
  if (submission.spec.schedule) {
    const message =
      "makes this a schedule, which is applied and not submitted. Use berth apply, or POST /v1/schedules.";
    throw invalidBody([{ path: ["schedule"], message }]);
  }
  requireAllowed(services, submission);
  await requireFormat2(services, submission);
  // By the time that a request is repeated, its team's rules may have changed, or its names may mean other jobs.
  const mayDiffer = referencesIn(submission.spec).length > 0 || !joinTeam(access.caller, submission, access.teams).ok;
  const earlier = mayDiffer && (await earlierJob(services, submission, fingerprintOf(submission)));
  if (earlier) return { job: earlier, isNew: false };
  const { work, team } = await admitToTeam(access, "submit", submission);
  const { steps } = work;
  const spec = await withTargets(services, access, teamNameOf({ team }), work.spec);

  // The key is stored first. If the job's own write is then lost, the client's repeat makes it under the same id.
  const id = await idForSubmission(services, submission, freshId);
  await keepTargetsFor(services, id, spec);
  const isStored = id !== freshId && !!steps && !!(await jobs.get(id));
  if (steps && !isStored) await storeUnmadeSteps(services, id, steps);
  const plain = newRecord(id, { owner, team }, spec, clock.now());
  const fresh = (await adapt?.(plain)) ?? plain;
  if (access.caller.name !== owner)
    await storeAuditEntry(services, id, { ...submissionOf(fresh), caller: access.caller.name });
  const job = (await jobs.create(id, fresh)) ? fresh : await jobs.get(id);
  if (!job)
    throw new ApiError(
      409,
      `This request had created the job ${id}, which has just been removed. Send it again for a new job.`,
    );
  log.info("job submitted", { jobId: id, repeat: id !== freshId });
  // The job is accepted whether or not this gets through: the sweep does it again.
  const begun = await begin(services, job).catch((error) =>
    log.warn("hint lost", { jobId: id, error: messageOf(error) }),
  );
  return { job: begun ?? job, isNew: id === freshId };
}

/** A pipeline does not wait for its own dependencies: its steps do. */
function newRecord(id: string, holder: Pick<Job, "owner" | "team">, spec: JobSpec, now: number): Job {
  const job = newJob(id, holder, spec, now);
  if (referencesIn(spec).length === 0) return job;
  const held = awaiting(job, awaitedIn(spec));
  return spec.pipeline ? { ...job, waiting: held.waiting } : held;
}

/** A pipeline's steps exist, and a job whose dependency has failed has ended, by the time that the submission is answered. */
async function begin(services: Services, job: Job): Promise<Job | undefined> {
  if (job.verdict) return job;
  if (isPipeline(job) && !job.pipeline.isMade) return makeSteps(services, job);
  if (job.awaited && !job.awaited.isListed) return listWithTargets(services, job).then(() => services.jobs.get(job.id));
  await setGoing(services, [job]);
  return job;
}

/** The job that the same request has made before, if it has. */
export async function earlierJob(
  { jobs }: Services,
  { owner, idempotencyKey }: Pick<Submission, "owner" | "idempotencyKey">,
  fingerprint: string,
): Promise<Job | undefined> {
  const first = idempotencyKey && (await jobs.findIdempotencyKey(digest([owner, idempotencyKey])));
  const job = first && first.fingerprint === fingerprint ? await jobs.get(first.jobId) : undefined;
  return job?.removal ? undefined : job;
}

async function idForSubmission({ jobs, clock }: Services, submission: Submission, jobId: string) {
  const { owner, idempotencyKey } = submission;
  if (idempotencyKey === undefined) return jobId;
  if (idempotencyKey === "" || idempotencyKey.length > inputLimits.idempotencyKeyLength) {
    throw new ApiError(400, `An Idempotency-Key has from 1 to ${inputLimits.idempotencyKeyLength} characters.`);
  }
  const fingerprint = fingerprintOf(submission);
  const expiresAt = epochSeconds(clock.now() + timeouts.idempotencyKeyMs);
  const first = await jobs.useIdempotencyKey(digest([owner, idempotencyKey]), {
    format: 1,
    revision: 0,
    jobId,
    fingerprint,
    expiresAt,
  });
  if (first.fingerprint !== fingerprint) {
    throw new ApiError(422, `This idempotency key was already used for a different job, ${first.jobId}.`);
  }
  return first.jobId;
}

/** A key outlives an upgrade, so this leaves out the warnings about `env`, which older releases did not give. */
function fingerprintOf({ spec, steps, identity }: Submission): string {
  if (identity) return digest(identity);
  const aboutEnv = envWarnings(spec.env);
  const warnings = spec.warnings.filter((warning) => !aboutEnv.includes(warning));
  return digest({ ...spec, env: Object.entries(spec.env).toSorted(), warnings, steps });
}

export const digest = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");
