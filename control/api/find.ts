import type { JobPage } from "../../core/api/bodies.ts";
import type { QueryOf } from "../../core/api/routes.ts";
import type { Job, JobView } from "../../core/job/job.ts";
import { batchSizes, inputLimits } from "../../core/limits.ts";
import { STAGES } from "../../core/stack/table.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import type { Caller } from "./caller.ts";
import { ApiError } from "./problem.ts";
import { explainWaits } from "./waits.ts";

const ID_LENGTH = 26;

/** How many of the newest jobs of one name are looked through, for the caller's own. */
const NAMESAKES = 20;

/** A job is named by its id, by its name, or by the start of its id. A name means the caller's own newest, if they have one. */
export async function findJob(
  services: Services,
  reference: string,
  caller: Caller,
  preferUnfinished = false,
): Promise<Job> {
  const { jobs } = services;
  if (reference.length > inputLimits.nameLength) throw new ApiError(404, "No job has so long a name.");
  const byId = reference.length === ID_LENGTH ? await jobs.get(reference.toUpperCase()) : undefined;
  if (byId) return byId;

  const namesakes = (await jobs.newestNamed(reference, NAMESAKES)).map(({ id }) => id);
  // An older job must not stand in for a newest one that cannot be read.
  const named = await jobs.getAll(namesakes, (error) => {
    if (error.id === namesakes[0]) throw error;
  });
  const own = named.filter(({ owner }) => owner === caller.name);
  const likely = own.length > 0 ? own : named;
  if (likely[0]) return likely.find(({ verdict }) => preferUnfinished && !verdict) ?? likely[0];

  const ids = (await jobs.withIdPrefix(reference.toUpperCase(), 2)).map(({ id }) => id);
  if (ids.length > 1)
    throw new ApiError(409, `More than one id starts with ${reference}, such as ${ids.join(" and ")}.`);
  const [job] = await jobs.getAll(ids);
  if (!job) throw new ApiError(404, `No job has the name or id ${JSON.stringify(reference)}.`);
  return job;
}

/** Every job, newest first; or the unfinished ones, queued and then placed, so that one on the move is not missed. */
export async function listJobs(
  services: Services,
  { all, limit, cursor }: QueryOf<"GET /v1/jobs">,
  view: (job: Job) => JobView,
): Promise<JobPage> {
  const { jobs } = services;
  const explain = explainWaits(services);
  const [from, after] = cursor?.split(".") ?? [all ? "all" : "queued"];
  const page: JobPage = { jobs: [], next: null };
  let bytes = 0;
  for (const list of from === "all" ? (["all"] as const) : from === "queued" ? STAGES : STAGES.slice(1)) {
    let last = list === from ? after : undefined;
    const wanted = limit - page.jobs.length + 1;
    const entries = await (list === "all" ? jobs.newestFirst(wanted, last) : jobs.unfinished(list, wanted, last));
    const found = await jobs.getAll(
      entries.map(({ id }) => id),
      skipUnreadable(services),
    );
    const records = new Map((await inParallel(found, explain)).map((job) => [job.id, job]));
    for (const [index, { id, sortKey }] of entries.entries()) {
      if (index === wanted - 1 || bytes > batchSizes.listPageBytes) return { ...page, next: `${list}.${last ?? ""}` };
      last = sortKey;
      const job = records.get(id);
      if (!job || (list !== "all" && job.verdict) || page.jobs.some((shown) => shown.id === id)) continue;
      page.jobs.push(view(job));
      bytes += Buffer.byteLength(JSON.stringify(job));
    }
  }
  return page;
}
