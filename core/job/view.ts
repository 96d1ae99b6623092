// Turns a job's record into what the API shows of it. The schemas of both are in job.ts.
import { childCountsOf, summaryOf } from "../array/summary.ts";
import { redacted } from "../spec/job-spec.ts";
import { teamNameOf } from "../team/team.ts";
import { HOUR } from "../units.ts";
import { type Attempt, isArray, isPipeline, type Job, type JobView, jobView, type Pipeline } from "./job.ts";

/** Clients that wait for a job ask for the same record again and again, and a record is never changed in place. */
const views = new WeakMap<Job, JobView>();

export function viewOf(record: Job, now: number): JobView {
  const view = views.get(record) ?? timelessViewOf(record);
  views.set(record, view);
  return { ...view, estimatedCost: costOf(record, now) };
}

/** A job has no attempt until its instance is up, and is shown as provisioning meanwhile. */
const timelessViewOf = (record: Job): JobView =>
  jobView.parse({
    ...record,
    state: record.waiting?.reason === "launching" ? "provisioning" : record.state,
    team: teamNameOf(record),
    spec: redacted(record.spec),
    estimatedCost: null,
    ...(isArray(record) && {
      children: childCountsOf(record.progress),
      summary: summaryOf(record.progress, record.spec.array.count, record.grown, record.spec.resources.memoryBytes.min),
    }),
    ...(isPipeline(record) && viewOfSteps(record)),
  });

function viewOfSteps({ pipeline, spec }: Pipeline): Pick<JobView, "children" | "pipeline"> {
  const { running, ended, source, reruns } = pipeline;
  const names = spec.pipeline.jobs;
  return {
    children: childCountsOf({ total: names.length, placed: running.length, ended }),
    pipeline: {
      running: running.flatMap((position) => names[position] ?? []),
      source,
      reruns: reruns.length > 0 ? reruns : undefined,
    },
  };
}

/** What the attempt's share of its host costs, if the host has a price. */
export function dollarsAnHourOf({ instance, hostPrice }: Attempt): number | undefined {
  const { price = null, share = 0 } = instance ?? hostPrice ?? {};
  return price === null ? undefined : price * share;
}

function costOf({ attempts }: Job, now: number): number | null {
  const costs = attempts.flatMap((attempt) => {
    const { instance, hostPrice, placedAt, closedAt } = attempt;
    const hours = ((closedAt ? Date.parse(closedAt) : now) - Date.parse(placedAt)) / HOUR;
    return instance || hostPrice ? (dollarsAnHourOf(attempt) ?? Number.NaN) * hours : [];
  });
  const total = costs.reduce((sum, cost) => sum + cost, 0);
  return costs.length === 0 || Number.isNaN(total) ? null : Number(total.toFixed(6));
}
