import * as z from "zod";

/** What the stack tells each of its functions. */
export const stackEnvironment = z.object({
  BERTH_TABLE: z.string(),
  BERTH_BUCKET: z.string(),
  BERTH_DISPATCH_QUEUE: z.string(),
  BERTH_CHECK_QUEUE: z.string(),
  BERTH_STATE_MACHINE: z.string(),
});
export type StackEnvironment = z.infer<typeof stackEnvironment>;
