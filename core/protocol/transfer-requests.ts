// A shim cannot call the control plane, so it leaves a transfer request for each thing that it needs of the blob store.
// On AWS the answers are signed URLs. In local mode they are the bytes themselves.
import * as z from "zod";
import { uploadForm } from "../files/archive.ts";

/** Bytes. They are base64 only where they pass through the `link` function. */
export const data = z.union([z.instanceof(Buffer), z.string().transform((text) => Buffer.from(text, "base64"))]);

const index = z.int().min(0);

/** A request names no key, so a host can reach only what belongs to its own open attempts. */
export const transferRequest = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("read"), input: index, part: index, offset: index }),
  /** Asks for the file of a child's chunk of items, which comes as `data`. */
  z.object({ kind: z.literal("items") }),
  /** Asks how to write outputs: with a form, or if there is none, by `write`. */
  z.object({ kind: z.literal("form") }),
  z.object({ kind: z.literal("write"), output: index, part: index, offset: index, data }),
  /** Deletes the parts of an output that could not be stored whole. */
  z.object({ kind: z.literal("discard"), output: index }),
]);
export type TransferRequest = z.infer<typeof transferRequest>;

export const transferAnswer = z.object({
  error: z.string().optional(),
  /** For `read`: the URLs of that part and some after it, or else its next bytes, which at its end are none. */
  urls: z.array(z.string()).optional(),
  data: data.optional(),
  form: uploadForm.optional(),
});
export type TransferAnswer = z.infer<typeof transferAnswer>;
