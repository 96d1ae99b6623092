// The selectors that choose jobs from a list. A job must match all that are given.
import * as z from "zod";
import { type JobView, jobView } from "../job/job.ts";
import { finalStates } from "../job/states.ts";
import { inputLimits } from "../limits.ts";
import { duration } from "../spec/values.ts";
import { shortOwner } from "../team/owner.ts";
import { SECOND } from "../units.ts";
import { reasons } from "../verdict/verdict.ts";

const isFinal = (state: JobView["state"]) => finalStates.some((final) => final === state);

const anyOf = <Value>(value: z.ZodType<Value, string>) =>
  z
    .string()
    .transform((list) => list.toLowerCase().split(","))
    .pipe(z.array(value));

/** A label's value may hold a comma, and cannot hold a line break. */
const labels = z
  .string()
  .transform((lines) => lines.split("\n"))
  .pipe(z.array(z.string().regex(/^[^=]+(=.*)?$/, "must be KEY=VALUE, or a KEY alone.")));

/** In milliseconds. */
export const timeSpan = z
  .string()
  .regex(/[a-z]/i, "must be a duration with its unit, such as 7d or 2h.")
  .transform((text): string | number => text)
  .pipe(duration)
  .transform((seconds) => seconds * SECOND);

export const selectorFields = {
  name: z.string().min(1).max(inputLimits.referenceLength).optional().describe("A job's whole name."),
  state: anyOf(jobView.shape.state).optional().describe("One of these states, with commas between them."),
  reason: anyOf(z.enum(reasons)).optional().describe("One of these reasons, with commas between them."),
  owner: z.string().min(1).optional().describe("An owner's whole name, or the end of their ARN."),
  team: z.string().min(1).optional().describe("A team's name."),
  label: labels.optional().describe("KEY=VALUE, or a KEY with any value. Several go on separate lines."),
  since: timeSpan.optional().describe("Submitted within this long, such as 7d."),
  parent: z
    .string()
    .min(1)
    .optional()
    .describe("The children of this array or pipeline, in the order of their indexes."),
};
export type Selectors = z.output<z.ZodObject<typeof selectorFields>>;

export const hasSelectors = ({ name, state, reason, owner, team, label, since, parent }: Selectors): boolean =>
  [name, state, reason, owner, team, label, since, parent].some((selector) => selector !== undefined);

export const wantsOnlyUnfinished = ({ state }: Selectors): boolean => !!state?.every((one) => !isFinal(one));

/** Every value of the `label` selector that takes a job with this spec. */
export const labelSelectorsOf = (spec: JobView["spec"]): string[] =>
  Object.entries(spec.labels ?? {}).flatMap(([key, value]) => [key, `${key}=${value}`]);

export function isSelected(
  job: JobView,
  { name, state, reason, owner, team, label = [], since }: Selectors,
  now: number,
): boolean {
  const carried = labelSelectorsOf(job.spec);
  return (
    (name === undefined || name === job.name) &&
    (!state || state.includes(job.state)) &&
    (!reason || reason.some((one) => one === job.verdict?.reason)) &&
    (owner === undefined || owner === job.owner || owner === shortOwner(job.owner)) &&
    (team === undefined || team === job.team) &&
    label.every((wanted) => carried.includes(wanted)) &&
    (since === undefined || now - Date.parse(job.submittedAt) <= since)
  );
}
