import {
  type Facet,
  facets,
  type JobFilter,
  type JobRow,
  type LiveJobList,
  ROWS_A_PAGE,
} from "../core/api/job-list.ts";
import { shortOwner } from "../core/team/owner.ts";
import { counted, formatDuration, SECOND } from "../core/units.ts";
import { POLL_MS, useLive } from "./api.ts";
import { Badge, Empty, Loaded, Problem } from "./parts.tsx";
import { linkTo, replaceRoute, useTitle } from "./route.ts";

const always = () => POLL_MS;
const labels: Record<Facet, string> = { state: "State", reason: "Reason", owner: "Owner" };

/** So that coming back from a job finds the list as it was, and the place in it. */
let last: { path: string; list: LiveJobList | undefined } | undefined;

export function JobsPage({ filter }: { filter: JobFilter }) {
  useTitle("Jobs");
  const path = `jobs?${new URLSearchParams(Object.entries(filter))}`;
  const live = useLive(path, always, last?.path === path ? last.list : undefined);
  last = { path, list: live.value };
  const change = (changed: JobFilter) => replaceRoute(linkTo("jobs", { ...filter, page: undefined, ...changed }));
  return (
    <>
      <h1>Jobs</h1>
      <Loaded live={live}>
        {(list) => (
          <>
            {!live.problem && <Problem text={list.problem && `${list.problem} The list may be out of date.`} />}
            {list.total === 0 ? (
              <Empty>
                No jobs yet. Try <code>berth run -- echo hi</code>
              </Empty>
            ) : (
              <>
                <Filters list={list} filter={filter} change={change} />
                {list.matching === 0 ? (
                  <Empty>
                    No job matches. <a href={linkTo("jobs")}>Show them all</a>
                  </Empty>
                ) : (
                  <Table rows={list.rows} />
                )}
                <Pager
                  list={list}
                  turnTo={(page) => location.assign(linkTo("jobs", { ...filter, page: String(page) }))}
                />
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Filters({ list, filter, change }: { list: LiveJobList; filter: JobFilter; change(changed: JobFilter): void }) {
  return (
    <search class="controls">
      <label>
        Name or id
        <input
          type="search"
          maxLength={100}
          value={filter.text ?? ""}
          onInput={({ currentTarget }) => change({ text: currentTarget.value })}
        />
      </label>
      {facets.map((facet) => (
        <label key={facet}>
          {labels[facet]}
          <select
            name={facet}
            value={filter[facet] ?? ""}
            onChange={({ currentTarget }) => change({ [facet]: currentTarget.value })}
          >
            <option value="">Any</option>
            {list.choices[facet].map(([value, count]) => (
              <option key={value} value={value}>{`${shortOwner(value)} (${count.toLocaleString("en")})`}</option>
            ))}
          </select>
        </label>
      ))}
      {list.older === "loading" && (
        <output class="quiet">Reading older jobs: {list.total.toLocaleString("en")} so far…</output>
      )}
    </search>
  );
}

const Table = ({ rows }: { rows: JobRow[] }) => (
  <table class="jobs">
    <thead>
      <tr>
        {["Name", "State", "Why", "Owner", "Host", "Submitted"].map((title) => (
          <th key={title} scope="col">
            {title}
          </th>
        ))}
      </tr>
    </thead>
    <tbody>
      {rows.map(({ id, name, state, reason, message, owner, host, submittedAt }) => (
        <tr key={id}>
          <td class="name">
            <a href={linkTo(`jobs/${id}`)}>{name.trim() || id}</a>
          </td>
          <td>
            <Badge state={state} />
          </td>
          <td class="why" title={message}>
            {reason && <code>{reason}</code>} <span class="quiet">{reason !== "completed" && message}</span>
          </td>
          <td class="quiet" title={owner}>
            {shortOwner(owner)}
          </td>
          <td class="quiet">{host}</td>
          <td class="quiet">
            <time dateTime={submittedAt} title={new Date(submittedAt).toLocaleString()}>
              {ago(submittedAt)}
            </time>
          </td>
        </tr>
      ))}
    </tbody>
  </table>
);

function ago(time: string): string {
  const ms = Date.now() - Date.parse(time);
  return ms < 10 * SECOND ? "just now" : `${formatDuration(ms)} ago`;
}

function Pager({ list: { page, matching, older }, turnTo }: { list: LiveJobList; turnTo(page: number): void }) {
  const pages = Math.ceil(matching / ROWS_A_PAGE);
  const rest = { none: "", loading: " Reading older ones…", "left out": " Older ones are left out: see berth ps -a." }[
    older
  ];
  return (
    <div class="pager">
      <span class="quiet">{`${counted(matching, "job")}${pages > 1 ? `, page ${page} of ${pages}` : ""}.${rest}`}</span>
      {pages > 1 && (
        <>
          <button type="button" aria-disabled={page === 1} onClick={() => turnTo(Math.max(1, page - 1))}>
            Newer
          </button>
          <button type="button" aria-disabled={page === pages} onClick={() => turnTo(Math.min(pages, page + 1))}>
            Older
          </button>
        </>
      )}
    </div>
  );
}
