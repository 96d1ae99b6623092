// A job's tags are short digests of what a list can select it by. The index of all jobs carries them, so a list passes over
// most jobs that it does not want without reading their records. Two digests can meet, so the record has the last word.
import { createHash } from "node:crypto";
import type { Selectors } from "../api/selectors.ts";
import { shortOwner } from "../team/owner.ts";
import { teamNameOf } from "../team/team.ts";
import type { Job } from "./job.ts";

const TAG_LENGTH = 4;

const tag = (selector: keyof Selectors, value: string) =>
  createHash("sha256").update(`${selector} ${value}`).digest("base64").slice(0, TAG_LENGTH);

/** Only an ending other than a success adds tags, so that a clean job's entry in the index is written only once. */
export function tagsOf(job: Job): string {
  const { owner, spec, state, verdict } = job;
  const labels = Object.entries(spec.labels ?? {}).flatMap(([key, value]) => [key, `${key}=${value}`]);
  return [
    ...[...new Set([owner, shortOwner(owner)])].map((name) => tag("owner", name)),
    tag("team", teamNameOf(job)),
    ...labels.map((label) => tag("label", label)),
    ...(verdict && state !== "succeeded" ? [tag("state", state), tag("reason", verdict.reason)] : []),
  ].join("");
}

/** Gives a test that is false only of the tags of a job which the selectors do not take. A job with no tags passes it. */
export function tagTestFor({ owner, team, label = [], state, reason }: Selectors): (tags?: string) => boolean {
  const hasStateTags = state?.every((one) => one === "failed" || one === "stopped");
  const hasReasonTags = reason?.includes("completed") === false;
  // A job must have at least one tag of each of these groups.
  const groups = [
    ...(owner === undefined ? [] : [[tag("owner", owner)]]),
    ...(team === undefined ? [] : [[tag("team", team)]]),
    ...label.map((one) => [tag("label", one)]),
    ...(hasStateTags && state ? [state.map((one) => tag("state", one))] : []),
    ...(hasReasonTags && reason ? [reason.map((one) => tag("reason", one))] : []),
  ];
  return (tags) => tags === undefined || groups.every((group) => group.some((one) => tags.includes(one)));
}
