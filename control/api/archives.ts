// Files in and outputs out. Their bytes never pass through the API, which only signs URLs.
import type { OutputList } from "../../core/api/bodies.ts";
import { blockOf } from "../../core/array/outcomes.ts";
import { filesKey, latestOutputs } from "../../core/files/blobs.ts";
import { isParent, type Job, type Parent } from "../../core/job/job.ts";
import { batchSizes, inputLimits } from "../../core/limits.ts";
import { counted, formatSize } from "../../core/units.ts";
import { allIndexesIn } from "../arrays/outcomes.ts";
import { childrenWithOutputs } from "../arrays/outputs.ts";
import type { Services } from "../ports/services.ts";
import { findJob } from "./find.ts";
import { ApiError } from "./problem.ts";
import { type Api, serve } from "./router.ts";

function outputsAt(job: Job, attempt = job.attempts.length) {
  if (attempt > job.attempts.length)
    throw new ApiError(404, `Job ${job.id} has had ${counted(job.attempts.length, "attempt")}.`);
  return latestOutputs(job, job.attempts.slice(0, attempt));
}

const listed = (job: Job, attempt?: number) =>
  outputsAt(job, attempt).map(({ keys, ...output }) => ({ ...output, parts: keys.length }));

async function outputsOfChildren(services: Services, parent: Parent, from: number): Promise<OutputList> {
  const { source, cursor } = parent.progress;
  // A rerun of failures has outputs for indexes that it has not come to.
  const end = source ? parent.spec.array.count : cursor.index;
  const inBlock = allIndexesIn(parent, blockOf(from)).filter((index) => from <= index && index < end);
  const indexes = inBlock.slice(0, batchSizes.listPage);
  const children = await childrenWithOutputs(services, parent, indexes);
  const next = from + indexes.length;
  return {
    outputs: children.flatMap((child) => listed(child).map((output) => ({ ...output, index: child.index }))),
    next: next < end ? next : null,
  };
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

  serve(api, "GET /v1/jobs/{job}/outputs", async ({ params, query: { attempt, cursor }, caller, reply }) => {
    const job = await findJob(services, params.job, caller);
    if (!isParent(job)) return reply({ outputs: listed(job, attempt) });
    if (attempt) throw new ApiError(400, `${job.name} is an array, and only its children have attempts.`);
    return reply(await outputsOfChildren(services, job, cursor));
  });

  serve(api, "GET /v1/jobs/{job}/outputs/part", async ({ params, query, caller, reply }) => {
    const { attempt, path, part, index } = query;
    const job = await findJob(services, params.job, caller);
    const [holder] = isParent(job) && index !== undefined ? await childrenWithOutputs(services, job, [index]) : [job];
    const key = holder && outputsAt(holder, attempt).find((output) => output.path === path)?.keys[part];
    if (!key) throw new ApiError(404, `The job has no part ${part} of an output ${JSON.stringify(path)}.`);
    return reply({ url: await blobs.downloadUrl(key) });
  });
}
