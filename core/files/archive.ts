// Files and outputs travel as archives. An archive is one tree as a tar, whose first entry is its root, named ".".
import * as z from "zod";
import { MiB } from "../units.ts";

export const archive = z.object({
  sha256: z.string().regex(/^[0-9a-f]{64}$/, "must be a SHA-256 in hex."),
  bytes: z.int().min(1),
});
export type Archive = z.infer<typeof archive>;

/** What became of one of a job's `outputs`. */
export const output = z.discriminatedUnion("state", [
  /** `size` is its files' own, where `bytes` is the archive's. `leftOut` counts the paths that could not be read. */
  archive.extend({ state: z.literal("kept"), files: z.number(), size: z.number(), leftOut: z.number().optional() }),
  z.object({ state: z.enum(["missing", "failed"]) }),
]);
export type Output = z.infer<typeof output>;

/** An output's size is not known ahead, and its host's disk may be full, so it is stored from memory in parts. */
export const PART_BYTES = 16 * MiB;
export const partsOf = ({ bytes }: Archive): number => Math.ceil(bytes / PART_BYTES);

/** An S3 presigned POST, which may write any key that starts with `prefix`. */
export const uploadForm = z.object({ url: z.string(), fields: z.record(z.string(), z.string()), prefix: z.string() });
export type UploadForm = z.infer<typeof uploadForm>;

export const transfer = z.object({
  of: z.enum(["inputs", "outputs"]),
  doneBytes: z.number(),
  totalBytes: z.number().optional(),
});
export type Transfer = z.infer<typeof transfer>;
