// Who or what has stopped a job. The host cannot tell, since every stop reaches it as the same order.
import * as z from "zod";

/** Why Berth stops a job that no user has asked it to stop. */
export const stopCause = z.enum(["max_failures"]);
export type StopCause = z.infer<typeof stopCause>;

/** The start of a `stopped` verdict's first sentence. */
export const whyStopped = (cause: StopCause | undefined): string =>
  cause ? "Stopped because more of its array's children had failed than max_failures allows" : "Stopped on request";
