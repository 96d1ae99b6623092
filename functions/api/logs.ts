import * as z from "zod";
import type { LogChunk, LogPage } from "../../core/api.ts";
import type { Job } from "../../core/job.ts";
import { followed } from "../../core/lifecycle.ts";
import { coalesce, decodeFrames, droppedIn, type Frame } from "../../core/log-frames.ts";
import { counted } from "../../core/units.ts";
import type { Services } from "../services.ts";
import { Refusal } from "./problem.ts";

export const logQuery = z.object({
  attempt: z.coerce.number().int().min(1).optional(),
  cursor: z.coerce.number().int().min(0).default(0),
});

/** `job` was read before the log is, so an attempt that it shows as closed has nothing more to come. */
export async function readLog(services: Services, job: Job, query: z.infer<typeof logQuery>): Promise<LogPage> {
  const attempt = job.attempts.at((query.attempt ?? 0) - 1);
  if (!attempt && query.attempt && job.verdict) {
    throw new Refusal(404, `Job ${job.id} had ${counted(job.attempts.length, "attempt")}.`);
  }
  if (!attempt) return { chunks: [], next: 0, complete: job.verdict !== null };

  const { jobs, logs, queues, clock } = services;
  // A host that stores logs itself does so at leisure, until it hears of a reader.
  if (logs.form && followed(job, attempt.id, clock.now()) !== job) {
    await jobs.update(job.id, (latest) => followed(latest, attempt.id, clock.now()), job);
    await queues.check({ hosts: [attempt.host] });
  }

  const { frames, length, isTorn } = decodeFrames(await logs.read(attempt.id, query.cursor));
  if (isTorn && length === 0) throw new Refusal(400, "The query's cursor: no part of the log starts there.");
  const complete = attempt.verdict !== null && length === 0;
  return { chunks: coalesce(frames).map(chunkOf), next: query.cursor + length, complete };
}

function chunkOf(frame: Frame): LogChunk {
  if (frame.stream !== "gap") return { stream: frame.stream, data: frame.bytes.toString("base64") };
  const { stdout, stderr } = droppedIn(frame);
  return { stream: "gap", droppedBytes: stdout + stderr };
}
