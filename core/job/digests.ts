// A job has a short digest of each thing that a list can select it by. The index of all jobs carries these, so a list passes over
// most jobs that it does not want without reading their records. Two digests can collide, so the record has the last word.
import { createHash } from "node:crypto";
import { labelSelectorsOf, type Selectors } from "../api/selectors.ts";
import { shortOwner } from "../team/owner.ts";
import { teamNameOf } from "../team/team.ts";
import type { Job } from "./job.ts";

const DIGEST_LENGTH = 4;

const digest = (selector: keyof Selectors, value: string) =>
  createHash("sha256").update(`${selector} ${value}`).digest("base64").slice(0, DIGEST_LENGTH);

/** Only an ending other than a success adds digests, so that a clean job's entry in the index is written only once. */
export function digestsOf(job: Job): string {
  const { owner, spec, state, verdict } = job;
  return [
    ...[...new Set([owner, shortOwner(owner)])].map((name) => digest("owner", name)),
    digest("team", teamNameOf(job)),
    ...labelSelectorsOf(spec).map((label) => digest("label", label)),
    ...(verdict && state !== "succeeded" ? [digest("state", state), digest("reason", verdict.reason)] : []),
  ].join("");
}

/** A caller who is not an admin may read their own jobs, and the jobs of these teams. */
export interface Readable {
  owner: string;
  teams: string[];
}

/**
 * Gives a test of a job's digests. Every job that the selectors take passes it, and so does a job that has no digests. A job that
 * is not `readable` fails it whatever the selectors are, so that the length of a list says nothing about such a job.
 */
export function digestTestFor(selectors: Selectors, readable?: Readable): (digests?: string) => boolean {
  const { owner, team, label = [], state = [], reason = [] } = selectors;
  const wantsOnlyTheseEndings = state.every((one) => one === "failed" || one === "stopped");
  // A job must have at least one digest of each group that is not empty.
  const groups = [
    owner === undefined ? [] : [digest("owner", owner)],
    team === undefined ? [] : [digest("team", team)],
    ...label.map((one) => [digest("label", one)]),
    wantsOnlyTheseEndings ? state.map((one) => digest("state", one)) : [],
    reason.includes("completed") ? [] : reason.map((one) => digest("reason", one)),
    readable ? [digest("owner", readable.owner), ...readable.teams.map((name) => digest("team", name))] : [],
  ].filter((group) => group.length > 0);
  return (digests) => digests === undefined || groups.every((group) => group.some((one) => digests.includes(one)));
}
