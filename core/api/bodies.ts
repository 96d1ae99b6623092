// The HTTP API's bodies, apart from the job record.
import * as z from "zod";
import { outcome } from "../array/outcomes.ts";
import { bin } from "../array/spread.ts";
import { archive } from "../files/archive.ts";
import { jobView, room } from "../job/job.ts";
import { inputLimits } from "../limits.ts";
import { fields } from "../spec/problems.ts";
import { text } from "../spec/values.ts";
import { formatSize } from "../units.ts";
import { verdict } from "../verdict/verdict.ts";
import { fleetView } from "./fleet-view.ts";

export const jobPage = z.object({
  jobs: z.array(jobView),
  next: z.string().nullable(),
  /** Says that the request's selectors were applied. Release 0.1.0 would ignore them, and list other jobs. */
  isSelected: z.boolean().optional(),
});
export type JobPage = z.infer<typeof jobPage>;

export const outcomePage = z.object({
  /** For each outcome, the first and the last index of each unbroken run of children that have it. */
  outcomes: z.partialRecord(outcome, z.array(z.tuple([z.number(), z.number()]))),
  /** These two cover the whole array's children that ran and were not stopped. */
  runMs: z.array(bin),
  peakMemoryBytes: z.array(bin),
  next: z.number().nullable(),
});
export type OutcomePage = z.infer<typeof outcomePage>;

export const rerunRequest = fields({
  failed: z.boolean().default(false).describe("Run only the children that did not succeed."),
  changes: z
    .record(z.string(), z.unknown())
    .default({})
    .describe("Keys of a job file, which are laid over the old job's."),
});
export type RerunRequest = z.infer<typeof rerunRequest>;

/** `isDone` is false while the job's logs, outputs and children are still being deleted. */
export const removal = z.object({
  id: z.string(),
  name: z.string(),
  isDone: z.boolean(),
  isKeptForReruns: z.boolean(),
  /** It is hidden, and is deleted once the jobs that take its outputs as inputs have ended. */
  isKeptForInputs: z.boolean().optional(),
});
export type Removal = z.infer<typeof removal>;

const logChunk = z.discriminatedUnion("stream", [
  /** `data` is base64. `at` is when it was printed, if the request asked for that and the log knows it. */
  z.object({ stream: z.enum(["stdout", "stderr"]), data: z.string(), at: z.string().optional() }),
  /** Output is missing here: `droppedBytes` of it, or an unknown amount if that is zero. */
  z.object({ stream: z.literal("gap"), droppedBytes: z.number() }),
]);
export type LogChunk = z.infer<typeof logChunk>;

export const logPage = z.object({
  chunks: z.array(logChunk),
  /** The cursor to ask with next. */
  next: z.number(),
  /** Nothing more will ever follow. */
  complete: z.boolean(),
  /** Present if the page reaches the end of what there is so far, and the next call should wait this long. */
  pauseMs: z.number().optional(),
  /** Present if the job's host could not be read, so that the log may go on beyond what the store has. */
  isBehind: z.boolean().optional(),
  /** Present on a page that was asked for with `before`: where it starts, which is 0 at the start of the log. */
  start: z.number().optional(),
});
export type LogPage = z.infer<typeof logPage>;

/** The control plane's release, since an older one refuses what a newer client accepts. Release 0.1.0 gave none. */
const release = z.string().optional();

/** RFC 9457. `errors` points into the request's body. */
export const problemDocument = z.object({
  type: z.string(),
  title: z.string(),
  status: z.number(),
  detail: z.string(),
  errors: z.array(z.object({ pointer: z.string(), detail: z.string() })).optional(),
  release,
});
export type ProblemDocument = z.infer<typeof problemDocument>;

/** Where to PUT an archive, or null if it is stored already. */
export const uploadTicket = z.object({
  upload: z.object({ url: z.string(), headers: z.record(z.string(), z.string()) }).nullable(),
});
export type UploadTicket = z.infer<typeof uploadTicket>;

export const outputList = z.object({
  outputs: z.array(
    archive.extend({
      path: z.string(),
      attempt: z.number(),
      files: z.number(),
      size: z.number(),
      parts: z.number(),
      leftOut: z.number().optional(),
      /** In an array's list: the child that left it. */
      index: z.number().optional(),
      /** In a pipeline's list: the step that left it, or whose child did. */
      step: z.string().optional(),
    }),
  ),
  /** A parent's list comes in pages. This is the cursor of the next. */
  next: z.number().nullable().optional(),
});
export type OutputList = z.infer<typeof outputList>;

export const secretList = z.object({ secrets: z.array(z.object({ name: z.string(), updatedAt: z.string() })) });
export type SecretList = z.infer<typeof secretList>;

export const secretValue = fields({
  value: text
    .min(1)
    .refine(
      (value) => Buffer.byteLength(value) <= inputLimits.secretBytes,
      `is over ${formatSize(inputLimits.secretBytes)}.`,
    ),
});

/** The form in which the AWS SDKs take credentials from a URL. */
export const roleCredentials = z.object({
  AccessKeyId: z.string(),
  SecretAccessKey: z.string(),
  Token: z.string(),
  Expiration: z.string(),
});

export const fleetPage = z.object({ fleets: z.array(fleetView), next: z.string().nullable() });

export const offerList = z.object({
  /** Hosts that exist, and then, with no `host`, instances that could be launched, cheapest first. */
  offers: z.array(
    z.object({
      fleet: z.string(),
      host: z.string().nullable(),
      type: z.string().nullable(),
      market: z.string().nullable(),
      zone: z.string().nullable(),
      price: z.number().nullable(),
      /** What it has for jobs. */
      room,
      gpu: z.string().nullable(),
      /** Why it cannot be had at the moment. */
      obstacle: z.string().nullable(),
    }),
  ),
  /** What would become of the job if it were the only one in the queue, and its verdict if it would be refused. */
  outlook: z.string(),
  verdict: verdict.nullable(),
  note: z.string().nullable(),
});
export type OfferList = z.infer<typeof offerList>;

export const check = z.object({
  name: z.string(),
  /** With a `warning` some jobs may not run, and with `failed` none. */
  status: z.enum(["ok", "warning", "failed"]),
  message: z.string(),
  hint: z.string().optional(),
});
export type Check = z.infer<typeof check>;

export const checkList = z.object({ caller: z.string(), checks: z.array(check), release });
export type CheckList = z.infer<typeof checkList>;
