import { childIdOf, childNameOf, JOB_ID_PATTERN, parentIdOf, readChildName, rootIdOf } from "../../core/array/ids.ts";
import { blockOf } from "../../core/array/outcomes.ts";
import { type ArrayParent, isArray, isPipeline, type Job, type Pipeline } from "../../core/job/job.ts";
import { inputLimits } from "../../core/limits.ts";
import { counted, inWords } from "../../core/units.ts";
import { ownIndexesIn } from "../arrays/outcomes.ts";
import { childrenWithOutputs } from "../arrays/outputs.ts";
import { stepNamed } from "../pipelines/steps.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import type { Access } from "./access.ts";
import { ApiError } from "./problem.ts";

const ID = new RegExp(`^${JOB_ID_PATTERN}$`);

/** How many of the newest jobs with one name, or with one start of an id, are looked through. */
const NAMESAKES = 20;

/**
 * A job is named by its id, by its name, or by the start of its id. A name means the caller's own newest, if they have
 * one. A child is also `PIPELINE:STEP`, or `ARRAY:INDEX`, which a rerun of failures passes on to the array that ran it.
 * A job that has been removed is not found, and neither is one that the caller may not see.
 */
export async function findJob(
  services: Services,
  reference: string,
  access: Access,
  preferUnfinished = false,
): Promise<Job> {
  if (reference.length > inputLimits.referenceLength) throw new ApiError(404, "No job has a name that long.");
  const job =
    (await findOwnRecord(services, reference, access, preferUnfinished)) ??
    (await findChild(services, reference, access, preferUnfinished));
  if (job) return job;
  // A whole id is seldom mistyped, so say what else can have happened. That leaves out a child, which may not exist yet.
  const why =
    ID.test(reference.toUpperCase()) && !parentIdOf(reference)
      ? " The job may have been removed, may have passed its retention, or may be one that you are not allowed to see."
      : "";
  throw new ApiError(404, `No job has the name or id ${JSON.stringify(reference)}.${why}`);
}

/** Reads the job whose whole id is `reference`, in either letter case. It finds a removed job too, and checks no access. */
export async function findById({ jobs }: Services, reference: string): Promise<Job | undefined> {
  const id = reference.toUpperCase();
  return reference.length <= inputLimits.referenceLength && ID.test(id) ? jobs.get(id) : undefined;
}

async function findOwnRecord(services: Services, reference: string, access: Access, preferUnfinished: boolean) {
  const { jobs } = services;
  const isShown = (job: Job) => !job.removal && access.allows("read", job);
  const byId = await findById(services, reference);
  if (byId) return !isShown(byId) || (await isRemoved(services, byId)) ? undefined : byId;

  const namesakes = (await jobs.newestNamed(reference, NAMESAKES)).map(({ id }) => id);
  // An older job must not stand in for a newest one that cannot be read.
  const listed = await jobs.getAll(namesakes, (error) => {
    if (error.id === namesakes[0]) throw error;
  });
  const named = listed.filter(isShown);
  const own = named.filter(({ owner }) => owner === access.caller.name);
  const likely = own.length > 0 ? own : named;
  if (likely[0]) return likely.find(({ verdict }) => preferUnfinished && !verdict) ?? likely[0];

  const ids = (await jobs.withIdPrefix(reference.toUpperCase(), NAMESAKES)).map(({ id }) => id);
  const [first, second] = (await jobs.getAll(ids, ids.length > 1 ? skipUnreadable(services) : undefined)).filter(
    isShown,
  );
  if (first && second)
    throw new ApiError(409, `More than one id starts with ${reference}, such as ${first.id} and ${second.id}.`);
  if (first && ids.length === NAMESAKES) throw new ApiError(409, `Give more of the id that starts with ${reference}.`);
  return first;
}

async function isRemoved({ jobs }: Services, job: Job): Promise<boolean> {
  return !!(job.parent && job.verdict ? await jobs.get(rootIdOf(job.id)) : job)?.removal;
}

/** For a message about something that only a child has. */
export const nameOneChild = ({ name, spec }: Job): string =>
  `Name one of its children, as in ${name}:${spec.pipeline?.jobs[0] ?? 0}.`;

/** `depth` is how many generations above this child may be looked at. An array in a pipeline has the most. */
async function findChild(
  services: Services,
  reference: string,
  access: Access,
  preferUnfinished: boolean,
  depth = 2,
): Promise<Job | undefined> {
  const name = depth > 0 ? readChildName(reference) : undefined;
  if (!name) return undefined;
  const parent =
    (await findOwnRecord(services, name.parent, access, preferUnfinished)) ??
    (await findChild(services, name.parent, access, preferUnfinished, depth - 1));
  if (isPipeline(parent)) return findStep(services, parent, String(name.part));
  return isArray(parent) && typeof name.part === "number" ? findIndex(services, parent, name.part) : undefined;
}

async function findStep(services: Services, parent: Pipeline, name: string): Promise<Job> {
  const step = parent.pipeline.isMade ? await stepNamed(services, parent, name) : undefined;
  if (step) return step;
  const { jobs } = parent.spec.pipeline;
  const why = jobs.includes(name)
    ? "the pipeline's jobs have not been created"
    : `the pipeline's jobs are ${inWords(jobs)}`;
  throw new ApiError(404, `There is no job ${childNameOf(parent.name, name)}: ${why}.`);
}

async function findIndex(services: Services, parent: ArrayParent, index: number): Promise<Job> {
  const child = await services.jobs.get(childIdOf(parent.id, index));
  if (child) return child;

  const { count } = parent.spec.array;
  const refuse = (why: string) => new ApiError(404, `There is no job ${childNameOf(parent.name, index)}: ${why}.`);
  if (index >= count) throw refuse(`${parent.name} has ${counted(count, "child", "children")}, numbered from 0`);
  const [earlier] = parent.progress.source ? await childrenWithOutputs(services, parent, [index]) : [];
  if (earlier && !(await isRemoved(services, earlier))) return earlier;
  if (parent.progress.source && !(await ownIndexesIn(services, parent, blockOf(index))).includes(index))
    throw refuse(
      `that child ran in an earlier array, which has been removed. For its outputs: berth outputs ${parent.id}`,
    );
  if (parent.verdict) throw refuse(`${parent.name} ended without creating that child`);
  const when = parent.awaited ? `the jobs that ${parent.name} depends on have ended` : "there is room for it";
  throw refuse(`that child will be created when ${when}`);
}
