import { createHash } from "node:crypto";
import { messageOf } from "../../core/errors.ts";
import type { Job } from "../../core/job/job.ts";
import { newJob } from "../../core/job/lifecycle.ts";
import { inputLimits, timeouts } from "../../core/limits.ts";
import { envWarnings } from "../../core/spec/env-warnings.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { SECOND } from "../../core/units.ts";
import type { Services } from "../ports/services.ts";
import { ApiError, invalidBody } from "./problem.ts";

export interface Submission {
  /** The id that it gets, unless its key has been used before. */
  freshId: string;
  owner: string;
  spec: JobSpec;
  idempotencyKey?: string;
  /** What makes two requests with one key the same. @default - the spec */
  identity?: unknown;
  /** Makes the new job's record into a rerun's. */
  adapt?(job: Job): Promise<Job>;
}

export function requireRole({ roles }: Services, { role }: JobSpec): void {
  if (role === undefined || roles?.names.includes(role)) return;
  const known = roles?.names.length
    ? `The stack's jobRoles are: ${roles.names.join(", ")}.`
    : "The stack has no jobRoles.";
  throw invalidBody([
    {
      path: ["role"],
      message: roles ? `there is no such role. ${known}` : "local mode has no roles. Pass your own credentials in env.",
    },
  ]);
}

export async function submit(services: Services, submission: Submission): Promise<{ job: Job; isNew: boolean }> {
  const { jobs, queues, clock, log } = services;
  const { freshId, spec, adapt } = submission;
  if (spec.array && !(await jobs.upgrade.isDone())) {
    const wait =
      "Arrays can be submitted once that is done: within two minutes of a first deploy, or twenty of an upgrade.";
    throw new ApiError(409, `The stack has not switched to its new format of records yet. ${wait}`);
  }
  // The key is stored first. If the job's own write is then lost, the client's repeat makes it under the same id.
  const id = await idForSubmission(services, submission, freshId);
  const plain = newJob(id, submission.owner, spec, clock.now());
  const fresh = (await adapt?.(plain)) ?? plain;
  const job = (await jobs.create(id, fresh)) ? fresh : ((await jobs.get(id)) ?? fresh);
  log.info("job submitted", { jobId: id, repeat: id !== freshId });
  // The job is accepted whether or not the hint gets through: the sweep sends another.
  const hint = spec.array ? queues.advance(id) : queues.dispatch({ jobIds: [id] });
  await hint.catch((error) => log.warn("hint lost", { jobId: id, error: messageOf(error) }));
  return { job, isNew: id === freshId };
}

/** The job that the same request has made before, if it has. */
export async function earlierJob(
  { jobs }: Services,
  { owner, idempotencyKey, identity }: Pick<Submission, "owner" | "idempotencyKey" | "identity">,
): Promise<Job | undefined> {
  const first = idempotencyKey && (await jobs.findIdempotencyKey(digest([owner, idempotencyKey])));
  const job = first && first.fingerprint === digest(identity) ? await jobs.get(first.jobId) : undefined;
  return job?.removal ? undefined : job;
}

async function idForSubmission(
  { jobs, clock }: Services,
  { owner, spec, idempotencyKey, identity }: Submission,
  jobId: string,
) {
  if (idempotencyKey === undefined) return jobId;
  if (idempotencyKey === "" || idempotencyKey.length > inputLimits.idempotencyKeyLength) {
    throw new ApiError(400, `An Idempotency-Key has from 1 to ${inputLimits.idempotencyKeyLength} characters.`);
  }
  const fingerprint = identity ? digest(identity) : fingerprintOf(spec);
  const expiresAt = Math.ceil((clock.now() + timeouts.idempotencyKeyMs) / SECOND);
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
function fingerprintOf(spec: JobSpec): string {
  const aboutEnv = envWarnings(spec.env);
  const warnings = spec.warnings.filter((warning) => !aboutEnv.includes(warning));
  return digest({ ...spec, env: Object.entries(spec.env).toSorted(), warnings });
}

const digest = (value: unknown) => createHash("sha256").update(JSON.stringify(value)).digest("hex");
