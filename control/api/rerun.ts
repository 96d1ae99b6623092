// A new job from a stored spec.

import type { RerunRequest } from "../../core/api/bodies.ts";
import { parentIdOf, parentNameOf, rootIdOf } from "../../core/array/ids.ts";
import { continuedProgress } from "../../core/array/progress.ts";
import { verdictAfter } from "../../core/dependency/release.ts";
import { awaitedIn } from "../../core/dependency/waiting.ts";
import { isArray, isArrayChild, isParent, isPipeline, isRank, type Job } from "../../core/job/job.ts";
import { rerunsOf, withRerun } from "../../core/job/removal.ts";
import { arrayLimits, inputLimits, timeouts } from "../../core/limits.ts";
import { stepIdsOf } from "../../core/pipeline/steps.ts";
import { asJobFile, asPipelineFile } from "../../core/spec/as-file.ts";
import { withChanges } from "../../core/spec/changes.ts";
import { referencesIn, withTargetIds } from "../../core/spec/dependencies.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import { parseWork, type Work, withPipelineChanges } from "../../core/spec/pipeline-file.ts";
import { HIDDEN } from "../../core/spec/secrets.ts";
import { DEFAULT_TEAM } from "../../core/team/owner.ts";
import { joinTeam } from "../../core/team/rules.ts";
import { teamNameOf } from "../../core/team/team.ts";
import { inWords } from "../../core/units.ts";
import { endingOf } from "../dependencies/release.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import type { Access } from "./access.ts";
import { specsIn } from "./admission.ts";
import { ApiError, invalidBody } from "./problem.ts";
import type { Submission } from "./submit.ts";
import { missingUploads } from "./uploads.ts";

type Changes = RerunRequest["changes"];

/** The keys that say which child is which. */
const SHAPE_KEYS = ["array", "matrix", "each", "chunk", "nodes"];

/** The new job is the old one's owner's, since it runs with their files and variables. */
export async function rerunOf(
  services: Services,
  access: Access,
  old: Job,
  { failed, changes }: RerunRequest,
): Promise<Omit<Submission, "freshId" | "access">> {
  const { owner } = old;
  const refuse = (why: string) => new ApiError(409, `${old.name} ${why}`);
  if (isRank(old)) throw refuse(`is one node of a job, and cannot run alone. Use: berth rerun ${old.parent}`);
  if (old.items) throw refuse(`takes a chunk of its array's items. Use: berth rerun ${old.parent} --failed`);
  if (isArrayChild(old) && referencesIn(old.spec).some(({ sameIndex }) => sameIndex))
    throw refuse(`depends on another array by its index. Use: berth rerun ${old.parent} --failed`);
  // An owner who has joined a team since the old job is no longer in `default`.
  const team = teamNameOf(old) === DEFAULT_TEAM && access.caller.name === owner ? null : teamNameOf(old);
  const work = await changedWork(services, old, { team, ...changes });
  const [lost] = await missingUploads(services, owner, work, timeouts.rerunUploadsMs);
  if (lost) throw refuse(`cannot be run again: its upload for ${lost.name} has expired. Submit it from its file.`);
  if (failed && !old.verdict) throw refuse("has not ended, so its failures are not known yet.");
  if (failed && old.state === "succeeded") throw refuse("succeeded, so there is nothing to run again.");
  // The nodes of a job can only be run again together.
  if (failed && isParent(old) && !old.spec.cluster) {
    const key = SHAPE_KEYS.find((name) => changes[name] !== undefined);
    const message = "cannot be changed with --failed, because the rerun keeps the old indexes.";
    if (key) throw invalidBody([{ path: ["changes", key], message }]);
    const joined = joinTeam(access.caller, work, access.teams);
    if (joined.ok && !access.allows("dependOn", { ...old, dependantTeam: joined.team?.name ?? DEFAULT_TEAM })) {
      const message =
        "cannot be changed with --failed if the old team is private or has been removed, because the rerun shows the old job's outputs. Run the whole job again, or rerun it in the old team, which an admin can apply again.";
      await access.refuse("rerun", old, invalidBody([{ path: ["changes", "team"], message }], 403));
    }
    await requireShortChain(services, old);
    return { ...work, owner, adapt: (job) => continuing(services, old, job) };
  }
  // A child that is run again by itself is an ordinary job, with the child's variables.
  const changed = Object.keys(Object(withChanges({}, changes).env));
  const variables =
    old.variables && Object.fromEntries(Object.entries(old.variables).filter(([name]) => !changed.includes(name)));
  return { ...work, owner, adapt: async (job) => ({ ...job, variables }) };
}

async function changedWork(services: Services, old: Job, changes: Changes): Promise<Work> {
  const parsed = parseWork(await changedFile(services, old, changes));
  if (!parsed.ok)
    throw invalidBody(parsed.problems.map(({ path, message }) => ({ path: ["changes", ...path], message })));
  if (specsIn(parsed.value).every(({ spec }) => spec.registryAuth?.password !== HIDDEN)) return parsed.value;
  throw new ApiError(
    409,
    `${old.name} cannot be run again: its registry password was erased when it ended. Submit it from its file. ` +
      "A password that is ${{ secrets.NAME }} is not erased.",
  );
}

async function changedFile(services: Services, old: Job, changes: Changes): Promise<object> {
  const spec = { ...(await specForRerunOf(services, old)), name: nameForRerunOf(old) };
  if (!isPipeline(old)) return withChanges(asJobFile(spec), changes);
  const steps = await services.jobs.getAll(stepIdsOf(old));
  if (steps.length < old.spec.pipeline.jobs.length)
    throw new ApiError(409, `${old.name} cannot be run again, since its jobs have not been created.`);
  const specs = steps.map((step) => step.spec);
  return withPipelineChanges(asPipelineFile(spec, specs), changes);
}

/**
 * A rerun depends on the very jobs that the old job did. Only one that kept the old job from running is looked up again by
 * its name, since it has probably been run again too.
 */
async function specForRerunOf(services: Services, old: Job): Promise<JobSpec> {
  const { spec, name, step, parent } = old;
  const entries = [...awaitedIn(spec), ...awaitedIn(spec, true)];
  const hasHeldBack = await inParallel(entries, async (entry) => {
    const target = await services.jobs.get(entry.id);
    return !target || (!!target.verdict && !!verdictAfter(entry, await endingOf(services, target)));
  });
  const stale = entries.filter((_, index) => hasHeldBack[index]).map((entry) => entry.name);
  // By its name, the other step might be found in a later run of the pipeline, with another day's data.
  if ((step || parentIdOf(parent ?? "")) && stale.length > 0)
    throw new ApiError(
      409,
      `${name} cannot run without ${inWords(stale)}. Use: berth rerun ${rootIdOf(old.id)} --failed`,
    );
  return withTargetIds(spec, (target) =>
    stale.includes(target) ? undefined : entries.find((entry) => entry.name === target)?.id,
  );
}

/** Under a child's own name, the rerun would hide that child of every later parent. */
function nameForRerunOf({ name, parent }: Job): string {
  if (!parent) return name;
  const [start, end] = [parentNameOf(name), `-${name.split(":").at(-1)}`];
  return start.replaceAll(":", "-").slice(0, inputLimits.nameLength - end.length) + end;
}

/** Finding a child's outputs walks the chain of reruns. */
async function requireShortChain({ jobs }: Services, old: Job): Promise<void> {
  let length = 0;
  for (let job: Job | undefined = old; job; length++) {
    const source: string | undefined = (job.progress ?? job.pipeline)?.source;
    job = source ? await jobs.get(source) : undefined;
  }
  if (length > arrayLimits.reruns || rerunsOf(old).length >= arrayLimits.reruns)
    throw new ApiError(
      409,
      `The failures of ${old.name} have been run again ${arrayLimits.reruns} times, which is the limit.`,
    );
}

/** The source hears of its rerun first, so that it can never be deleted under it. */
async function continuing(services: Services, old: Job, rerun: Job): Promise<Job> {
  const source = await changeJob(services, old.id, (latest) => withRerun(latest, rerun.id), old);
  if (!source || !rerunsOf(source).includes(rerun.id)) throw new ApiError(404, `${old.name} has been removed.`);
  if (isArray(old)) return { ...rerun, progress: continuedProgress(old.id, old.progress) };
  return { ...rerun, pipeline: rerun.pipeline && { ...rerun.pipeline, source: old.id } };
}
