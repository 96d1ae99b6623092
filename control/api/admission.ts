// What a submission must meet beyond being a valid file. These rules depend on the installation, and may change.

import { gzipSync } from "node:zlib";
import { inputLimits } from "../../core/limits.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import type { Work } from "../../core/spec/pipeline-file.ts";
import type { Path, Problem } from "../../core/spec/problems.ts";
import { secretsIn } from "../../core/spec/secrets.ts";
import type { Action } from "../../core/team/access.ts";
import { joinTeam } from "../../core/team/rules.ts";
import { formatSize } from "../../core/units.ts";
import type { Services } from "../ports/services.ts";
import type { Access } from "./access.ts";
import { ApiError, invalidBody } from "./problem.ts";

/** Each spec, with its place in the file. */
export const specsIn = ({ spec, steps = [] }: Work): { spec: JobSpec; place: Path }[] => [
  { spec, place: [] },
  ...steps.map((step) => ({ spec: step, place: ["jobs", step.name] })),
];

export function requireAllowed(services: Services, work: Work): void {
  const problems = specsIn(work).flatMap(({ spec, place }) =>
    [...problemsIn(services, spec)].map(({ path, message }) => ({ path: [...place, ...path], message })),
  );
  if (problems.length > 0) throw invalidBody(problems);
  if (work.steps) requireStorable("The pipeline", work.steps);
}

function* problemsIn({ roles, receivers }: Services, { role, notify = [] }: JobSpec): Generator<Problem> {
  if (role !== undefined && !roles?.names.includes(role)) {
    const known = roles?.names.length
      ? `The stack's jobRoles are: ${roles.names.join(", ")}.`
      : "The stack has no jobRoles.";
    const inLocalMode = "local mode has no roles. Pass your own credentials in env.";
    yield { path: ["role"], message: roles ? `there is no such role. ${known}` : inLocalMode };
  }
  for (const [index, { url }] of notify.entries()) {
    const refusal = secretsIn(url).length === 0 && receivers.refusalOf(url);
    if (refusal) yield { path: ["notify", index, "url"], message: `cannot be used: ${refusal}.` };
  }
}

/** Gives the work with its team's defaults, and that team's name if it has been applied. */
export async function admitToTeam(access: Access, action: Action, work: Work): Promise<{ work: Work; team?: string }> {
  const joined = joinTeam(access.caller, work, access.teams);
  if (joined.ok) return { work: joined.work, team: joined.team?.name };
  return access.refuse(action, { name: work.spec.name }, invalidBody(joined.problems, 403));
}

const MOVE_INTO_FILES = "Move long scripts and lists into files.";

export function requireStorable(subject: string, content: unknown, advice = MOVE_INTO_FILES): void {
  const bytes = gzipSync(JSON.stringify(content)).length;
  if (bytes <= inputLimits.packedBytes) return;
  const sizes = `${formatSize(bytes)} even when compressed, and the limit is ${formatSize(inputLimits.packedBytes)}`;
  throw new ApiError(413, `${subject} is ${sizes}. ${advice}`);
}

/** The functions of format 1 would run such a job without what makes it special. */
export async function requireFormat2({ jobs }: Services, { spec }: Work): Promise<void> {
  const kinds = {
    "Jobs on several nodes": spec.cluster,
    Arrays: spec.array,
    Pipelines: spec.pipeline,
    Schedules: spec.schedule,
    "Jobs that depend on others": spec.dependsOn ?? spec.inputs,
    "Jobs with notices": spec.notify,
    "Jobs with repos": spec.repo,
    "Jobs with docker": spec.docker,
    "Jobs with a utilization_policy": spec.utilizationPolicy,
  };
  const [kind] = Object.entries(kinds).find(([, isUsed]) => isUsed) ?? [];
  if (kind) await requireUpgraded({ jobs }, kind);
}

export async function requireUpgraded({ jobs }: Pick<Services, "jobs">, kind: string): Promise<void> {
  // Another process may have accepted such a request already, so a refusal must not rest on a remembered answer.
  if (await jobs.upgrade.isDone({ readsAgain: true })) return;
  const wait = `${kind} can be used once that is done: within two minutes of a first deploy, or within twenty minutes of an upgrade.`;
  throw new ApiError(409, `The stack has not switched to its new record format yet. ${wait}`);
}
