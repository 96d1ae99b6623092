// The keys that choose an EC2 instance, in a job file and in a fleet's.
import * as z from "zod";
import { durationOrOff, oneOrMany, text } from "./values.ts";

const spotPolicies = ["on-demand", "spot", "auto"] as const;

export const instanceChoice = z.object({
  spotPolicy: z.enum(spotPolicies).optional(),
  /** Empty allows any. */
  types: z.array(z.string()).default([]),
  /** Dollars an hour. */
  maxPrice: z.number().optional(),
  idleSeconds: z.union([z.number(), z.literal("off")]).optional(),
  tags: z.record(z.string(), z.string()).default({}),
});
export type InstanceChoice = z.infer<typeof instanceChoice>;

/** EC2 allows 50 on an instance: a fleet's, a job's and Berth's own. */
const TAGS = 20;

export const instanceKeys = {
  spot_policy: z.enum(spotPolicies).optional().describe("auto tries spot first, and then on-demand."),
  instance_types: oneOrMany(
    z.string().regex(/^[a-z0-9*-]{1,30}(\.[a-z0-9*-]{1,30})?$/, "must be a type such as g6.xlarge or m7i.*."),
    "an instance type",
    200,
  )
    .default([])
    .describe("The EC2 instance types that may be used. * matches anything."),
  max_price: z.number().gt(0).optional().describe("The most that an instance may cost, in dollars an hour."),
  idle_duration: z
    .union(
      [
        z
          .number()
          .lt(0)
          .transform(() => "off" as const),
        durationOrOff,
      ],
      "must be a duration such as 5m, or off.",
    )
    .optional()
    .describe("How long an instance is kept with no job."),
  tags: z
    .record(
      z
        .string()
        .regex(
          /^(?!berth-)[\w-]{1,60}$/i,
          "a tag's key has up to 60 letters, digits, _ and -, and does not start with berth-.",
        ),
      text.max(256).regex(/^[\w .:/=+@-]*$/, "may hold letters, digits, spaces and . : / = _ - + @."),
    )
    .refine((tags) => Object.keys(tags).length <= TAGS, `has too many: the limit is ${TAGS}.`)
    .default({})
    .describe("Tags for the instances that are launched."),
};

export const instanceChoiceOf = (file: z.infer<z.ZodObject<typeof instanceKeys>>): InstanceChoice => ({
  spotPolicy: file.spot_policy,
  types: file.instance_types,
  maxPrice: file.max_price,
  idleSeconds: file.idle_duration,
  tags: file.tags,
});
