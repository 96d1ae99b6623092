// What a job's record holds while it waits for other jobs, and what those jobs keep of it.
import * as z from "zod";
import { conditions } from "../spec/dependencies.ts";

const awaitedJob = z.object({
  id: z.string(),
  name: z.string(),
  when: z.enum(conditions),
  /** The outputs of that job which this one takes as inputs. */
  outputs: z.array(z.string()).optional(),
});
export type AwaitedJob = z.infer<typeof awaitedJob>;

export const awaited = z.object({
  /** The dependencies that are not yet known to have ended. */
  jobs: z.array(awaitedJob),
  /** Whether each of them lists this job as a dependant. Until then, the sweep looks at it. */
  isListed: z.boolean(),
});

/** The jobs that depend on one job. This is an item of its own, so that it adds nothing to that job's many writes. */
export const dependants = z.object({
  format: z.literal(2),
  revision: z.number(),
  /** These wait for its end. */
  waiting: z.array(z.string()),
  /** These arrays make each child once it has made its own of that index. */
  following: z.array(z.string()),
  /** These use its outputs, or those of its children. It is not deleted until they have ended. */
  reading: z.array(z.string()),
});
export type Dependants = z.infer<typeof dependants>;
export type DependantKind = "waiting" | "following" | "reading";

export const NO_DEPENDANTS: Dependants = { format: 2, revision: 0, waiting: [], following: [], reading: [] };

export function withDependants(before: Dependants, kind: DependantKind, ids: string[]): Dependants {
  const all = new Set([...before[kind], ...ids]);
  return all.size === before[kind].length ? before : { ...before, [kind]: [...all] };
}
