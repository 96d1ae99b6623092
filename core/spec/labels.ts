// `labels` mark a job for selectors. They never change where or how it runs.
import * as z from "zod";
import { inputLimits } from "../limits.ts";

const labelKey = z
  .string()
  .max(inputLimits.nameLength)
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N}_./:-]*$/u,
    "a label's key has letters, digits and _ . / : -, and starts with a letter or a digit.",
  );

const labelValue = z
  .union([z.string(), z.number().transform(String), z.boolean().transform(String)], "needs a value.")
  .pipe(
    z
      .string()
      .max(inputLimits.labelValueLength)
      .refine((value) => !/\p{Cc}/u.test(value), "must not hold control characters."),
  );

export const labelsField = z
  .record(labelKey, labelValue)
  .refine(
    (labels) => Object.keys(labels).length <= inputLimits.labels,
    `has too many: the limit is ${inputLimits.labels}.`,
  );
