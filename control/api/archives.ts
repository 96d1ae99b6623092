// Files in and outputs out. Their bytes never pass through the API, which only signs URLs.

import { filesKey, latestOutputs } from "../../core/files/blobs.ts";
import type { Job } from "../../core/job/job.ts";
import { inputLimits } from "../../core/limits.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import type { Problem } from "../../core/spec/problems.ts";
import { counted, formatSize } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { findJob } from "./find.ts";
import { ApiError, invalidBody } from "./problem.ts";
import { type Api, serve } from "./router.ts";

function outputsAt(job: Job, attempt = job.attempts.length) {
  if (attempt > job.attempts.length)
    throw new ApiError(404, `Job ${job.id} has had ${counted(job.attempts.length, "attempt")}.`);
  return latestOutputs(job, job.attempts.slice(0, attempt));
}

export function addArchiveRoutes(api: Api, services: Services): void {
  const { blobs } = services;
  serve(api, "POST /v1/files", async ({ body: wanted, caller, reply }) => {
    if (wanted.bytes > inputLimits.filesBytes) {
      throw new ApiError(
        413,
        `It is ${counted(wanted.bytes, "byte")}, and the limit is ${formatSize(inputLimits.filesBytes)}.`,
      );
    }
    const key = filesKey(caller.name, wanted);
    const isStored = await blobs.holds(key, wanted.bytes);
    return reply({ upload: isStored ? null : await blobs.uploadUrl(key, wanted) });
  });

  serve(api, "GET /v1/jobs/{job}/outputs", async ({ params, query: { attempt }, caller, reply }) => {
    const found = outputsAt(await findJob(services, params.job, caller), attempt);
    return reply({
      outputs: found.map(({ keys, ...output }) => ({ ...output, parts: keys.length })),
    });
  });

  serve(api, "GET /v1/jobs/{job}/outputs/part", async ({ params, query, caller, reply }) => {
    const { attempt, path, part } = query;
    const found = outputsAt(await findJob(services, params.job, caller), attempt);
    const key = found.find((output) => output.path === path)?.keys[part];
    if (!key) throw new ApiError(404, `The job has no part ${part} of an output ${JSON.stringify(path)}.`);
    return reply({ url: await blobs.downloadUrl(key) });
  });
}

/** A job whose files are not there is refused, before anything is launched for it. */
export async function requireUploaded({ blobs }: Services, owner: string, { files }: JobSpec): Promise<void> {
  const problems = await inParallel([...files.entries()], async ([index, { archive }]): Promise<Problem[]> => {
    if (archive && (await blobs.holds(filesKey(owner, archive), archive.bytes))) return [];
    const message = "has not been uploaded. Use berth run, or POST /v1/files and then give { path, archive }.";
    return [{ path: ["files", index], message }];
  });
  if (problems.flat().length > 0) throw invalidBody(problems.flat());
}
