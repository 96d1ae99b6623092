import type { Check } from "../../../core/api/bodies.ts";

/** The result of one of `doctor`'s checks, before it is given the check's name. */
export type Finding = Omit<Check, "name">;
