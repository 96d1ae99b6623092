import { withQuery } from "../../core/api/query.ts";
import { countChildren, describeCounts } from "../../core/array/counts.ts";
import { describeVariables } from "../../core/array/own-variables.ts";
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { shortOwner } from "../../core/team/owner.ts";
import { counted, formatSize } from "../../core/units.ts";
import { POLL_MS, useAnswer, useLive } from "../live.ts";
import { Badge, Empty, Loaded, ReadEvery, RelativeTime, Table } from "../parts.tsx";
import { linkTo, useTitle } from "../route.ts";
import { Filters } from "./filters.tsx";
import { FILTERS, type JobFilter, type JobList, readList } from "./read-list.ts";

export function JobsPage({ query }: { query: Record<string, string> }) {
  useTitle("Jobs");
  const filter: JobFilter = Object.fromEntries(FILTERS.flatMap((name) => (query[name] ? [[name, query[name]]] : [])));
  const live = useLive<JobList>(
    withQuery("list", filter),
    (reading) => readList(filter, reading),
    () => POLL_MS,
  );
  return (
    <>
      <h1>Jobs</h1>
      {filter.parent && <Parent reference={filter.parent} />}
      <Filters filter={filter} jobs={live.value?.jobs ?? []} />
      {filter.reason && !filter.parent && (
        <p class="quiet">
          This list leaves out the children of arrays and pipelines. For those, choose the reason{" "}
          <code>children_failed</code>, and open the parent.
        </p>
      )}
      <Loaded live={live}>
        {(list) => (
          <>
            {list.jobs.length > 0 ? (
              <Table titles={["Name", "State", "Why", "Owner", "Host", "Submitted"]}>
                {list.jobs.map((job) => (
                  <Row key={job.id} job={job} />
                ))}
              </Table>
            ) : (
              <NoJobs list={list} filter={filter} />
            )}
            <Pager list={list} filter={filter} />
            <ReadEvery
              what="This filter looks through many jobs. Unfinished rows are live, and the whole list is"
              ms={list.isSearching ? 0 : list.restMs}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

function Parent({ reference }: { reference: string }) {
  const path = `jobs/${encodeURIComponent(reference)}`;
  const name = useAnswer<JobView>(path, () => undefined).value?.name;
  return (
    <p class="lead">
      These are the children of <a href={linkTo(path)}>{name ?? reference}</a>.
    </p>
  );
}

function NoJobs({ list, filter }: { list: JobList; filter: JobFilter }) {
  if (list.next !== null) return <Empty>No job has matched so far.</Empty>;
  return Object.keys(filter).length === 0 ? (
    <Empty>
      There are no jobs yet. Try <code>berth run -- echo hi</code>
    </Empty>
  ) : (
    <Empty>
      No job matches. <a href={linkTo("jobs")}>Show all jobs</a>
    </Empty>
  );
}

function Row({ job }: { job: JobView }) {
  const { id, name, verdict, waiting, children, owner, attempts, submittedAt } = job;
  const message = (verdict ?? waiting)?.message ?? (children && describeCounts(children));
  return (
    <tr>
      <td class="name">
        <a href={linkTo(`jobs/${id}`)}>{name.trim() || id}</a> <small class="quiet">{describeKind(job)}</small>
      </td>
      <td>
        <Badge state={shownStateOf(job)} />
      </td>
      <td class="why">
        {verdict && <code>{verdict.reason}</code>}{" "}
        <span class="quiet">
          {verdict?.reason !== "completed" && message} {describeAttempts(job)}
        </span>
      </td>
      <td class="quiet" title={owner}>
        {shortOwner(owner)}
      </td>
      <td class="quiet">{!waiting && attempts.at(-1)?.host}</td>
      <td class="quiet">
        <RelativeTime time={submittedAt} />
      </td>
    </tr>
  );
}

function describeKind(job: JobView): string {
  if (!job.children) return describeVariables(job);
  return `${job.summary?.inherited || job.pipeline?.source ? "a rerun of " : ""}${countChildren(job)}`;
}

function describeAttempts({ attempts, verdict }: JobView): string | undefined {
  if (attempts.length < 2) return undefined;
  const [first = 0, last = 0] = [attempts[0], attempts.at(-1)].map((attempt) => attempt?.reserved.memoryBytes);
  const growth = last > first ? `, and its memory grew from ${formatSize(first)} to ${formatSize(last)}` : "";
  return `It ${verdict ? "had" : "has had"} ${counted(attempts.length, "attempt")}${growth}.`;
}

function Pager({ list: { jobs, next, isSearching }, filter }: { list: JobList; filter: JobFilter }) {
  const rest = isSearching ? " Looking through older jobs…" : next ? " There may be more." : "";
  return (
    <div class="pager">
      <output class="quiet" aria-busy={isSearching}>{`Showing ${counted(jobs.length, "job")}.${rest}`}</output>
      {filter.cursor && <a href={linkTo("jobs", { ...filter, cursor: undefined })}>First page</a>}
      {next && !isSearching && <a href={linkTo("jobs", { ...filter, cursor: next })}>Next page</a>}
    </div>
  );
}
