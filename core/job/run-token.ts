// The task token of the Run step has an item of its own. A token is larger than the rest of a job's record, and this one would
// stay on the record for as long as the command runs, so it would double the cost of every write until the job's end.
//
// No single write can then both store the token and see that the step still has to wait. So the step writes its token and then
// reads the job, and whoever closes the attempt writes the job and then reads the token. At least one of them sees the other's write.
import * as z from "zod";
import { executionName, type Step } from "../stack/state-machine.ts";
import type { Attempt, Job } from "./job.ts";

export const runToken = z.object({
  format: z.literal(2),
  revision: z.number(),
  token: z.string(),
  /** In epoch seconds. By then the step has woken by itself, and has stored a new token if it still waits. */
  expiresAt: z.number(),
});
export type RunToken = z.infer<typeof runToken>;

/** A job in format 1 may be closed by a function of release 0.1.0, which looks for a token only on the job's record. */
export const keepsTokenApart = ({ format }: Job, step: Step): boolean => step === "Run" && format >= 2;

/** Each execution has its own token, so one that has been superseded cannot replace the token of its successor. */
export const runTokenId = ({ id, execution }: Attempt): string =>
  executionName({ attemptId: id, generation: execution.generation });
