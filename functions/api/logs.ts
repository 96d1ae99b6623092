import type * as z from "zod";
import type { LogPage } from "../../core/api.ts";
import type { Job } from "../../core/job.ts";
import { followed } from "../../core/lifecycle.ts";
import { chunkOf, coalesce, decodeFrames, rawLog } from "../../core/log-frames.ts";
import type { queries } from "../../core/routes.ts";
import { counted } from "../../core/units.ts";
import type { Services } from "../services.ts";
import { Refusal } from "./problem.ts";

type Page = Omit<LogPage, "chunks"> & { bytes: Buffer };

/** `job` was read before the log is, so an attempt that it shows as closed has nothing more to come. */
export async function readLog(services: Services, job: Job, query: z.infer<typeof queries.logs>): Promise<Page> {
  const attempt = job.attempts.at((query.attempt ?? 0) - 1);
  if (!attempt && query.attempt && job.verdict) {
    throw new Refusal(404, `Job ${job.id} had ${counted(job.attempts.length, "attempt")}.`);
  }
  if (!attempt) return { bytes: Buffer.alloc(0), next: 0, complete: job.verdict !== null };

  const { jobs, logs, queues, clock } = services;
  // A host that stores logs itself does so at leisure, until it hears of a reader.
  if (logs.form && followed(job, attempt.id, clock.now()) !== job) {
    await jobs.update(job.id, (latest) => followed(latest, attempt.id, clock.now()), job);
    await queues.check({ hosts: [attempt.host] });
  }

  const stored = await logs.read(attempt.id, query.cursor);
  const { length, isTorn } = decodeFrames(stored);
  if (isTorn && length === 0) throw new Refusal(400, "The query's cursor: no part of the log starts there.");
  const complete = attempt.verdict !== null && length === 0;
  return { bytes: stored.subarray(0, length), next: query.cursor + length, complete };
}

export function logResponse({ bytes, next, complete }: Page, accept: string | undefined): Response {
  if (accept !== rawLog.type) {
    const page: LogPage = { chunks: coalesce(decodeFrames(bytes).frames).map(chunkOf), next, complete };
    return Response.json(page);
  }
  const headers = { "content-type": rawLog.type, [rawLog.next]: String(next), [rawLog.complete]: String(complete) };
  return new Response(bytes, { headers });
}
