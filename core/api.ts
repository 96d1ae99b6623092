// The HTTP API's bodies, apart from the job record.
import * as z from "zod";
import { archive } from "./archive.ts";
import { jobView } from "./job.ts";
import { droppedIn, type Frame } from "./log-frames.ts";

export const jobPage = z.object({ jobs: z.array(jobView), next: z.string().nullable() });
export type JobPage = z.infer<typeof jobPage>;

export const logChunk = z.discriminatedUnion("stream", [
  /** `data` is base64. */
  z.object({ stream: z.enum(["stdout", "stderr"]), data: z.string() }),
  /** Output is missing here: `droppedBytes` of it, or an unknown amount if that is zero. */
  z.object({ stream: z.literal("gap"), droppedBytes: z.number() }),
]);
export type LogChunk = z.infer<typeof logChunk>;

export function chunkOf(frame: Frame): LogChunk {
  if (frame.stream !== "gap") return { stream: frame.stream, data: frame.bytes.toString("base64") };
  const { stdout, stderr } = droppedIn(frame);
  return { stream: "gap", droppedBytes: stdout + stderr };
}

/** Asked for in `Accept`, a page of a log is its frames as they are stored, and the rest of it is in these headers. */
export const rawLog = { type: "application/octet-stream", next: "x-log-next", complete: "x-log-complete" };

export const logPage = z.object({
  chunks: z.array(logChunk),
  /** The cursor to ask with next. */
  next: z.number(),
  /** Nothing more will ever follow. */
  complete: z.boolean(),
});
export type LogPage = z.infer<typeof logPage>;

/** RFC 9457. `errors` points into the request's body. */
export const problemDocument = z.object({
  type: z.string(),
  title: z.string(),
  status: z.number(),
  detail: z.string(),
  errors: z.array(z.object({ pointer: z.string(), detail: z.string() })).optional(),
});
export type ProblemDocument = z.infer<typeof problemDocument>;

/** Where to PUT an archive, or null if it is stored already. */
export const uploadTicket = z.object({
  upload: z.object({ url: z.string(), headers: z.record(z.string(), z.string()) }).nullable(),
});
export type UploadTicket = z.infer<typeof uploadTicket>;

export const outputList = z.object({
  outputs: z.array(archive.extend({ path: z.string(), attempt: z.number(), files: z.number(), parts: z.number() })),
});
export type OutputList = z.infer<typeof outputList>;

export const secretList = z.object({ secrets: z.array(z.object({ name: z.string(), updatedAt: z.string() })) });
export type SecretList = z.infer<typeof secretList>;
