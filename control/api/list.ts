// Lists of jobs. A page reads a bounded number of records. So with selectors or private teams, it may be empty and still
// have a next.

import { encodeTime } from "ulid";
import type { JobPage } from "../../core/api/bodies.ts";
import type { QueryOf } from "../../core/api/routes.ts";
import { hasSelectors, isSelected, wantsOnlyUnfinished } from "../../core/api/selectors.ts";
import { childIdOf, parentIdOf } from "../../core/array/ids.ts";
import { BLOCK_CHILDREN, BLOCKS_IN_A_PAGE, blockOf } from "../../core/array/outcomes.ts";
import { digestTestFor } from "../../core/job/digests.ts";
import { isArray, isParent, isPipeline, type Job, type Pipeline } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import { stepIdsOf } from "../../core/pipeline/steps.ts";
import { afterChildrenOf, PARTITIONS, type Partition } from "../../core/stack/table.ts";
import { failuresIn, ownIndexesIn } from "../arrays/outcomes.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import type { Access } from "./access.ts";
import { findJob } from "./find.ts";
import { ApiError } from "./problem.ts";
import { explainWaits } from "./waits.ts";

type Query = QueryOf<"GET /v1/jobs">;

/** The next jobs of one list. Each has the cursor that comes after it, and `next` is absent at the list's end. */
interface Part {
  entries: { id: string; cursor: string }[];
  next?: string;
}

export async function listJobs(services: Services, query: Query, access: Access): Promise<JobPage> {
  const { jobs, clock } = services;
  const explain = explainWaits(services);
  const parent = query.parent === undefined ? undefined : await findParent(services, query.parent, access);
  const isUnfinished = !parent && (hasSelectors(query) ? wantsOnlyUnfinished(query) : !query.all);
  // The partitions are in the order in which a job goes through them, so that one on the move is not missed.
  const lists = parent ? (["children"] as const) : isUnfinished ? PARTITIONS : (["all"] as const);
  const [from = lists[0], after = ""] = query.cursor?.split(".") ?? [];
  const first = lists.map(String).indexOf(from);
  if (first < 0) throw new ApiError(400, "The query's cursor: is not one that a page of this list gave.");

  const page: JobPage = { jobs: [], next: null, isSelected: hasSelectors(query) || undefined };
  let bytes = 0;
  // A deep queue would otherwise stand between the caller and the running jobs.
  const skipsQueue = query.state?.every((state) => state !== "queued" && state !== "provisioning");
  for (const list of lists.slice(first).filter((one) => !(skipsQueue && one === "queued"))) {
    let cursor = list === from ? after : "";
    const wanted = hasSelectors(query) ? batchSizes.listPage : query.limit - page.jobs.length;
    const { entries, next } = await (parent || list === "children"
      ? childrenAfter(services, parent, query, Number(cursor))
      : list === "all"
        ? historyAfter(services, query, access, cursor, wanted)
        : unfinishedAfter(services, list, cursor, wanted));
    const unreadable = new Set<string>();
    const found = await jobs.getAll(
      entries.map(({ id }) => id),
      (error) => unreadable.add(error.id) && skipUnreadable(services)(error),
    );
    const records = new Map((await inParallel(found, explain)).map((job) => [job.id, job]));
    for (const entry of entries) {
      if (page.jobs.length === query.limit || bytes > batchSizes.listPageBytes)
        return { ...page, next: `${list}.${cursor}` };
      cursor = entry.cursor;
      const job = records.get(entry.id);
      // This child is being made just now. A reader who went on past it would never see it.
      if (parent && !job && !unreadable.has(entry.id)) return page;
      if (!job || job.removal || (isUnfinished && job.verdict) || page.jobs.some(({ id }) => id === job.id)) continue;
      if (!access.allows("read", job)) continue;
      const view = access.viewOf(job);
      if (!isSelected(view, query, clock.now())) continue;
      page.jobs.push(view);
      bytes += Buffer.byteLength(JSON.stringify(job));
    }
    if (next !== undefined) return { ...page, next: `${list}.${next}` };
  }
  return page;
}

async function findParent(services: Services, reference: string, access: Access): Promise<Job> {
  const job = await findJob(services, reference, access);
  if (!isParent(job)) throw new ApiError(400, `${job.name} is not an array or a pipeline, so it has no children.`);
  return job;
}

async function unfinishedAfter({ jobs }: Services, list: Partition, after: string, count: number): Promise<Part> {
  const listed = await jobs.unfinished(list, count + 1, after || undefined);
  const entries = listed.slice(0, count).map(({ id, sortKey }) => ({ id, cursor: sortKey }));
  const last = entries.at(-1);
  // A parent is one row. Its children stand together in the index, so the next page starts after all of them.
  const afterLast = last && parentIdOf(last.id) ? afterChildrenOf(last.cursor) : (last?.cursor ?? after);
  return { entries: entries.filter(({ id }) => !parentIdOf(id)), next: listed.length > count ? afterLast : undefined };
}

/** Lists the jobs whose digests match, the newest first. It reads further into the index until it has `count` of them. */
async function historyAfter(
  { jobs, clock }: Services,
  query: Query,
  access: Access,
  after: string,
  count: number,
): Promise<Part> {
  const { name, since } = query;
  const mayBeSelected = digestTestFor(query, access.readable);
  // An id starts with the time of its submission.
  const oldest = since === undefined ? "" : encodeTime(Math.max(0, clock.now() - since));
  const found: Part["entries"] = [];
  let from = after || undefined;
  const { firstPage, laterPages } = batchSizes.listScan;
  for (const limit of [count + 1, ...(after ? laterPages : firstPage)]) {
    const read = await (name === undefined ? jobs.newestFirst(limit, from) : jobs.newestNamed(name, limit, from));
    const listed = read.filter(({ id }) => id >= oldest);
    found.push(
      ...listed.filter(({ digests }) => mayBeSelected(digests)).map(({ id, sortKey }) => ({ id, cursor: sortKey })),
    );
    if (found.length > count) return { entries: found.slice(0, count), next: found[count - 1]?.cursor };
    if (listed.length < limit) return { entries: found };
    from = listed.at(-1)?.sortKey;
  }
  return { entries: found, next: from };
}

function stepsAfter(parent: Pipeline, from: number): Part {
  const all = stepIdsOf(parent).map((id, position) => ({ id, cursor: String(position + 1) }));
  const end = from + batchSizes.listPage;
  return { entries: all.slice(from, end), next: end < all.length ? String(end) : undefined };
}

/** In the order of their indexes, from `from` on. Only the children that the selectors might take are listed. */
async function childrenAfter(services: Services, parent: Job | undefined, query: Query, from: number): Promise<Part> {
  if (isPipeline(parent) && Number.isInteger(from)) return stepsAfter(parent, from);
  if (!isArray(parent) || !Number.isInteger(from)) return { entries: [] };
  const { open, cursor } = parent.progress;
  const wantsOnlyFailures =
    query.reason?.includes("completed") === false ||
    query.state?.every((state) => state === "failed" || state === "stopped");
  const candidatesIn = async (block: number) => {
    if (wantsOnlyUnfinished(query)) return open.filter((index) => blockOf(index) === block);
    // A job on several nodes has few children, and keeps no list of their failures.
    if (!wantsOnlyFailures || parent.spec.cluster) return ownIndexesIn(services, parent, block);
    const failures = [...(await failuresIn(services, parent, block))];
    return failures
      .flatMap(([index, reason]) => (query.reason?.includes(reason) === false ? [] : index))
      .sort((a, b) => a - b);
  };

  const indexes: number[] = [];
  let end = from;
  for (
    let blocks = 0;
    blocks < BLOCKS_IN_A_PAGE && end < cursor.index && indexes.length <= batchSizes.listPage;
    blocks++
  ) {
    indexes.push(...(await candidatesIn(blockOf(end))).filter((index) => from <= index && index < cursor.index));
    end = (blockOf(end) + 1) * BLOCK_CHILDREN;
  }
  const next = indexes[batchSizes.listPage] ?? (end < cursor.index ? end : undefined);
  const entries = indexes.slice(0, batchSizes.listPage);
  return {
    entries: entries.map((index) => ({ id: childIdOf(parent.id, index), cursor: String(index + 1) })),
    next: next?.toString(),
  };
}
