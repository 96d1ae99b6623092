import { childIdOf, parentIdOf, readChildName } from "../../core/array/ids.ts";
import { blockOf } from "../../core/array/outcomes.ts";
import { isParent, type Job } from "../../core/job/job.ts";
import { inputLimits } from "../../core/limits.ts";
import { counted } from "../../core/units.ts";
import { ownIndexesIn } from "../arrays/outcomes.ts";
import { childrenWithOutputs } from "../arrays/outputs.ts";
import type { Services } from "../ports/services.ts";
import type { Caller } from "./caller.ts";
import { ApiError } from "./problem.ts";

const ID = /^[0-9A-Z]{26}(_\d{6})?$/;

/** A child's name is its parent's and its index. */
const LONGEST_NAME = inputLimits.nameLength + `:${inputLimits.children - 1}`.length;

/** How many of the newest jobs of one name are looked through, for the caller's own. */
const NAMESAKES = 20;

/**
 * A job is named by its id, by its name, or by the start of its id. A name means the caller's own newest, if they have
 * one. A child is also `PARENT:INDEX`, which a rerun of failures passes on to the array that ran it.
 * A job that has been removed is not found.
 */
export async function findJob(
  services: Services,
  reference: string,
  caller: Caller,
  preferUnfinished = false,
): Promise<Job> {
  if (reference.length > LONGEST_NAME) throw new ApiError(404, "No job has so long a name.");
  const job =
    (await findOwnRecord(services, reference, caller, preferUnfinished)) ??
    (await findChild(services, reference, caller, preferUnfinished));
  if (!job) throw new ApiError(404, `No job has the name or id ${JSON.stringify(reference)}.`);
  return job;
}

async function findOwnRecord(services: Services, reference: string, caller: Caller, preferUnfinished: boolean) {
  const { jobs } = services;
  const id = reference.toUpperCase();
  const byId = ID.test(id) ? await jobs.get(id) : undefined;
  if (byId) return (await isRemoved(services, byId)) ? undefined : byId;

  const namesakes = (await jobs.newestNamed(reference, NAMESAKES)).map(({ id }) => id);
  // An older job must not stand in for a newest one that cannot be read.
  const listed = await jobs.getAll(namesakes, (error) => {
    if (error.id === namesakes[0]) throw error;
  });
  const named = listed.filter(({ removal }) => !removal);
  const own = named.filter(({ owner }) => owner === caller.name);
  const likely = own.length > 0 ? own : named;
  if (likely[0]) return likely.find(({ verdict }) => preferUnfinished && !verdict) ?? likely[0];

  const ids = (await jobs.withIdPrefix(id, 2)).map(({ id }) => id);
  if (ids.length > 1)
    throw new ApiError(409, `More than one id starts with ${reference}, such as ${ids.join(" and ")}.`);
  return (await jobs.getAll(ids)).find(({ removal }) => !removal);
}

async function isRemoved({ jobs }: Services, job: Job): Promise<boolean> {
  const parentId = job.verdict ? parentIdOf(job.id) : undefined;
  return !!(parentId ? await jobs.get(parentId) : job)?.removal;
}

async function findChild(services: Services, reference: string, caller: Caller, preferUnfinished: boolean) {
  const name = readChildName(reference);
  const parent = name && (await findOwnRecord(services, name.parent, caller, preferUnfinished));
  if (!name || !isParent(parent)) return undefined;
  const child = await services.jobs.get(childIdOf(parent.id, name.index));
  if (child) return child;

  const { count } = parent.spec.array;
  const refuse = (why: string) => new ApiError(404, `There is no job ${reference}: ${why}.`);
  if (name.index >= count) throw refuse(`${parent.name} has ${counted(count, "child", "children")}, numbered from 0`);
  const [earlier] = parent.progress.source ? await childrenWithOutputs(services, parent, [name.index]) : [];
  if (earlier && !(await isRemoved(services, earlier))) return earlier;
  if (parent.progress.source && !(await ownIndexesIn(services, parent, blockOf(name.index))).includes(name.index))
    throw refuse(
      `that child ran in an earlier array, which has been removed. For its outputs: berth outputs ${parent.id}`,
    );
  throw refuse(
    parent.verdict ? `${parent.name} ended without making that child` : "that child is made when there is room for it",
  );
}
