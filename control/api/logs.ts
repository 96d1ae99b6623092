import type { LogPage } from "../../core/api/bodies.ts";
import type { QueryOf } from "../../core/api/routes.ts";
import type { Job } from "../../core/job/job.ts";
import { timeouts } from "../../core/limits.ts";
import { chunkOf, coalesce, decodeFrames, rawLog } from "../../core/protocol/log-frames.ts";
import { hasReached } from "../../core/protocol/protocol.ts";
import { counted } from "../../core/units.ts";
import { readFromHost } from "../hosts/live-log.ts";
import type { Services } from "../ports/services.ts";
import { ApiError } from "./problem.ts";

type Page = Omit<LogPage, "chunks"> & { bytes: Buffer };

/** `job` was read before the log is, so an attempt that it shows as closed has nothing more to come. */
export async function readLog(services: Services, job: Job, query: QueryOf<"GET /v1/jobs/{job}/logs">): Promise<Page> {
  const attempt = job.attempts.at((query.attempt ?? 0) - 1);
  if (!attempt && query.attempt && job.verdict) {
    throw new ApiError(404, `Job ${job.id} had ${counted(job.attempts.length, "attempt")}.`);
  }
  if (!attempt) return { bytes: Buffer.alloc(0), next: 0, complete: job.verdict !== null };

  const { cursor, live } = query;
  // A host that stores its logs itself does so at leisure, so the store is behind while the attempt is open.
  const isStoreBehind = !!services.logs.form && !attempt.verdict && cursor >= (attempt.storedLogBytes ?? 0);
  if (isStoreBehind && !hasReached(attempt.stage, "created"))
    return { bytes: Buffer.alloc(0), next: cursor, complete: false };
  const part = isStoreBehind && (await readFromHost(services, attempt, { from: cursor, isLive: live }));
  if (part) {
    const pauseMs = part.isAtEnd ? timeouts.logPollMs : undefined;
    return { bytes: part.data, next: cursor + part.data.length, complete: false, pauseMs };
  }

  const stored = await services.logs.read(attempt.id, cursor);
  const { length, isTorn } = decodeFrames(stored);
  if (isTorn && length === 0) throw new ApiError(400, "The query's cursor: no part of the log starts there.");
  const complete = attempt.verdict !== null && length === 0;
  const pauseMs = isStoreBehind && length === 0 ? timeouts.logPollMs : undefined;
  return { bytes: stored.subarray(0, length), next: cursor + length, complete, pauseMs };
}

export function logResponse({ bytes, next, complete, pauseMs }: Page, accept: string | undefined): Response {
  if (accept !== rawLog.type) {
    const page: LogPage = { chunks: coalesce(decodeFrames(bytes).frames).map(chunkOf), next, complete, pauseMs };
    return Response.json(page);
  }
  const headers = { "content-type": rawLog.type, [rawLog.next]: String(next), [rawLog.complete]: String(complete) };
  return new Response(bytes, { headers: pauseMs ? { ...headers, [rawLog.pauseMs]: String(pauseMs) } : headers });
}
