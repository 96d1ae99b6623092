// Answers a shim's transfer requests: see core/protocol/transfer-requests.ts.

import { messageOf } from "../../core/errors.ts";
import { PART_BYTES } from "../../core/files/archive.ts";
import { inputsOf, outputsPrefix, partName, partsPrefix } from "../../core/files/blobs.ts";
import type { Host } from "../../core/host/host.ts";
import { findAttempt, type Job, jobIdOf } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import type { Params, Result } from "../../core/protocol/protocol.ts";
import type { TransferAnswer, TransferRequest } from "../../core/protocol/transfer-requests.ts";
import { BadList, itemsFileOf } from "../arrays/items.ts";
import { type InputPage, inputPage, MissingInput } from "../dependencies/inputs.ts";
import { inParallel } from "../in-parallel.ts";
import { willPass } from "../ports/passing-trouble.ts";
import type { Services } from "../ports/services.ts";

type Answers = Params<"errands">["answers"];

/**
 * Returns when the shim has had no request for `waitMs`. An error in an answer can end the attempt, so Berth's own
 * trouble is thrown instead, once the other requests are answered. The shim keeps that request for the next sync.
 */
export async function answerTransferRequests(services: Services, host: Host, waitMs: number): Promise<void> {
  const failures: unknown[] = [];
  let answers: Answers = [];
  do {
    const { errands } = await services.link.call(host, "errands", { answers, waitMs });
    answers = await answerAsManyAsFit(services, host, errands, (error) => failures.push(error));
  } while (answers.length > 0);
  if (failures.length > 0) throw failures[0];
}

/** The answers travel in one call. The oldest requests go first, and the shim asks again for those that are left out. */
async function answerAsManyAsFit(
  services: Services,
  host: Host,
  requests: Result<"errands">["errands"],
  onFailure: (error: unknown) => void,
): Promise<Answers> {
  let madeBytes = 0;
  const made = await inParallel(requests, async ({ id, attemptId, errand }) => {
    // Requests are begun in their order, so by now the older ones have filled the call.
    if (madeBytes >= batchSizes.transferCallBytes) return [];
    try {
      const job = await services.jobs.get(jobIdOf(attemptId));
      const answered = { id, ...(await answer(services, host, job, attemptId, errand).catch(asAnswer)) };
      madeBytes += sizeOf(answered);
      return [answered];
    } catch (error) {
      onFailure(error);
      return [];
    }
  });
  return asManyAsFit(made.flat());
}

function asManyAsFit(answers: Answers): Answers {
  let bytes = 0;
  return answers.filter((answered) => {
    const size = sizeOf(answered);
    const fits = bytes === 0 || bytes + size <= batchSizes.transferCallBytes;
    if (fits) bytes += size;
    return fits;
  });
}

/** Its bytes count as they are, and all the rest as JSON. */
function sizeOf({ data, archives = [], ...rest }: TransferAnswer): number {
  return archives.reduce((sum, archive) => sum + sizeOf(archive), (data?.length ?? 0) + JSON.stringify(rest).length);
}

function asAnswer(error: unknown): TransferAnswer {
  if (willPass(error)) throw error;
  return { error: messageOf(error), isFinal: error instanceof MissingInput || error instanceof BadList || undefined };
}

async function answer(
  services: Services,
  host: Host,
  job: Job | undefined,
  attemptId: string,
  request: TransferRequest,
): Promise<TransferAnswer> {
  const attempt = findAttempt(job, attemptId);
  if (!job || attempt?.host !== host.name || attempt.verdict) return { error: "its attempt has been closed" };
  const { blobs } = services;
  const { forHosts } = blobs;

  switch (request.kind) {
    case "read": {
      const { input, ofChild, part } = request;
      const stored =
        ofChild === undefined
          ? inputsOf(job, attempt)[input]
          : (await inputPage(services, job, input, ofChild, 1)).archives[0];
      const keys = stored?.keys.slice(part, part + batchSizes.transferUrls);
      if (!keys?.[0]) return { error: "its stored archive is shorter than it was" };
      if ("form" in forHosts) return { urls: await Promise.all(keys.map((key) => blobs.downloadUrl(key))) };
      return { data: await forHosts.read(keys[0], request.offset) };
    }
    case "list":
      return listInput(services, await inputPage(services, job, request.input, request.from));
    case "items":
      return { data: await itemsFileOf(services, job) };
    case "form":
      return "form" in forHosts ? { form: await forHosts.form(outputsPrefix(attemptId)) } : {};
    case "write": {
      if ("form" in forHosts) return { error: "outputs go straight to the bucket" };
      const key = outputsPrefix(attemptId) + partName(request.output, request.part);
      await forHosts.write(key, request.offset, request.data);
      return {};
    }
    case "discard":
      if (attempt.outputs[request.output]?.state === "kept") return { error: "that output has been kept" };
      await blobs.deleteUnder(partsPrefix(attemptId, request.output));
      return {};
  }
}

async function listInput({ blobs }: Services, { archives, ...rest }: InputPage): Promise<TransferAnswer> {
  const { forHosts } = blobs;
  let carriedBytes = 0;
  const listed = await inParallel(archives, async ({ sha256, bytes, index, keys: [key = ""] }) => {
    const archive = { sha256, bytes, index };
    if (bytes > PART_BYTES) return archive;
    if ("form" in forHosts) return { ...archive, url: await blobs.downloadUrl(key) };
    if (bytes > batchSizes.smallOutputBytes || carriedBytes > batchSizes.transferBytes) return archive;
    carriedBytes += bytes;
    return { ...archive, data: await forHosts.read(key, 0) };
  });
  return { ...rest, archives: listed };
}
