// The keys that say when a job runs again: `retry`, `on_oom` and `on_disk_full`.
import * as z from "zod";
import { recordLimits } from "../limits.ts";
import { fields } from "./problems.ts";
import { duration, oneOrMany, size } from "./values.ts";

const retryEvents = ["interruption", "error", "no-capacity"] as const;
export const DEFAULT_ATTEMPTS = 3;

export const retryPolicy = z.object({
  events: z.array(z.enum(retryEvents)),
  attempts: z.number(),
  /** No retry starts later than this after the submission. */
  durationSeconds: z.number().optional(),
});
export type RetryPolicy = z.infer<typeof retryPolicy>;

export const retryField = z
  .union(
    [
      z.boolean(),
      fields({
        on_events: oneOrMany(z.enum(retryEvents), `one of ${retryEvents.join(", ")}`)
          .refine((events) => events.length > 0, "must not be empty.")
          .optional(),
        attempts: z.int().min(1).max(recordLimits.attempts).optional(),
        duration: duration.optional(),
      }),
    ],
    "must be true, false, or a map such as { on_events: [error], attempts: 3 }.",
  )
  .transform((retry): RetryPolicy => {
    if (retry === false) return { events: [], attempts: 1 };
    const { on_events = [...retryEvents], attempts, duration } = retry === true ? {} : retry;
    const unstated = duration === undefined ? DEFAULT_ATTEMPTS : recordLimits.attempts;
    return { events: on_events, attempts: attempts ?? unstated, durationSeconds: duration };
  });

export const growth = z.object({ factor: z.number(), maxBytes: z.number() });
export type Growth = z.infer<typeof growth>;

const growthField = fields({ grow: z.number().gt(1).max(100).default(2), max: size }).transform(
  ({ grow, max }): Growth => ({ factor: grow, maxBytes: max }),
);

export const onOomField = z.union(
  [z.enum(["fail", "ignore"]), growthField],
  "must be fail, ignore, or a map such as { grow: 2, max: 64GB }.",
);

export const onDiskFullField = z.union(
  [z.literal("fail"), growthField],
  "must be fail, or a map such as { grow: 2, max: 500GB }.",
);
