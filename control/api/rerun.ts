// A new job from a stored spec.
import type { RerunRequest } from "../../core/api/bodies.ts";
import { newProgress } from "../../core/array/progress.ts";
import { isParent, type Job, type Parent } from "../../core/job/job.ts";
import { arrayLimits, inputLimits, timeouts } from "../../core/limits.ts";
import { asJobFile } from "../../core/spec/as-file.ts";
import { withChanges } from "../../core/spec/changes.ts";
import { parseJob } from "../../core/spec/job-file.ts";
import { HIDDEN, type JobSpec } from "../../core/spec/job-spec.ts";
import { sourceOf } from "../arrays/outcomes.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { ApiError, invalidBody } from "./problem.ts";
import type { Submission } from "./submit.ts";
import { missingUploads } from "./uploads.ts";

/** The keys that say which child is which. */
const SHAPE_KEYS = ["array", "matrix", "each", "chunk"];

/** The new job is the old one's owner's, since it runs with their files and variables. */
export async function rerunOf(
  services: Services,
  old: Job,
  { failed, changes }: RerunRequest,
): Promise<Pick<Submission, "owner" | "spec" | "adapt">> {
  const spec = changedSpec(old, changes);
  const [lost] = await missingUploads(services, old.owner, spec, timeouts.rerunUploadsMs);
  if (lost)
    throw new ApiError(
      409,
      `${old.name} cannot be run again: its upload for ${lost.name} has expired. Submit it from its file.`,
    );
  if (old.items)
    throw new ApiError(409, `${old.name} takes a chunk of its array's items. Use: berth rerun ${old.parent} --failed`);
  if (failed && !old.verdict) throw new ApiError(409, `${old.name} has not ended, so its failures are not known yet.`);
  if (failed && old.state === "succeeded")
    throw new ApiError(409, `${old.name} succeeded, so there is nothing to run again.`);
  if (failed && isParent(old)) {
    const key = SHAPE_KEYS.find((name) => changes[name] !== undefined);
    if (key)
      throw invalidBody([
        { path: ["changes", key], message: "cannot change in a rerun of failures, which keeps the old indexes." },
      ]);
    await requireShortChain(services, old);
    return { owner: old.owner, spec, adapt: (job) => continuing(services, old, job) };
  }
  // A child that is run again by itself is an ordinary job, with the child's variables.
  const changed = Object.keys(Object(withChanges({}, changes).env));
  const variables =
    old.variables && Object.fromEntries(Object.entries(old.variables).filter(([name]) => !changed.includes(name)));
  const adapt = async (job: Job) => ({
    ...job,
    variables,
  });
  return { owner: old.owner, spec, adapt };
}

function changedSpec(old: Job, changes: RerunRequest["changes"]): JobSpec {
  const parsed = parseJob(
    withChanges(asJobFile({ ...old.spec, name: old.parent ? nameForRerunOf(old) : old.spec.name }), changes),
  );
  if (!parsed.ok)
    throw invalidBody(parsed.problems.map(({ path, message }) => ({ path: ["changes", ...path], message })));
  if (parsed.value.registryAuth?.password !== HIDDEN) return parsed.value;
  throw new ApiError(
    409,
    `${old.name} cannot be run again: its registry password was erased when it ended. Submit it from its file. ` +
      "A password that is ${{ secrets.NAME }} is not erased.",
  );
}

/** Under the child's own name, the rerun would hide that child of every later array. */
const nameForRerunOf = ({ spec, index }: Job) =>
  `${spec.name.slice(0, inputLimits.nameLength - `-${index}`.length)}-${index}`;

/** Finding a child's outputs walks the chain of reruns. */
async function requireShortChain(services: Services, old: Parent): Promise<void> {
  let length = 0;
  for (let array: Parent | undefined = old; array; array = await sourceOf(services, array)) length++;
  if (length > arrayLimits.reruns || old.progress.reruns.length >= arrayLimits.reruns)
    throw new ApiError(
      409,
      `The failures of ${old.name} have been run again ${arrayLimits.reruns} times, which is the limit.`,
    );
}

/** The source hears of its rerun first, so that it can never be deleted under it. */
async function continuing(services: Services, old: Parent, rerun: Job): Promise<Job> {
  const note = (latest: Job) =>
    isParent(latest) && !latest.removal && !latest.progress.reruns.includes(rerun.id)
      ? { ...latest, progress: { ...latest.progress, reruns: [...latest.progress.reruns, rerun.id] } }
      : latest;
  const source = await changeJob(services, old.id, note, old);
  if (!source?.progress?.reruns.includes(rerun.id)) throw new ApiError(404, `${old.name} has been removed.`);
  const { total, ended, peakMemoryBytes, inheritedPeakBytes = 0 } = old.progress;
  const progress = newProgress(total - (ended.completed ?? 0), old.id);
  return {
    ...rerun,
    progress: { ...progress, inheritedPeakBytes: Math.max(peakMemoryBytes?.most ?? 0, inheritedPeakBytes) },
  };
}
