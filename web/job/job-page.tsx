import type { AttemptView, JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import type { Reason } from "../../core/verdict/verdict.ts";
import { call } from "../api.ts";
import { ArrayChildren } from "../array/array.tsx";
import { POLL_MS, type Reading, useLive } from "../live.ts";
import { Log } from "../log/log.tsx";
import { Ranks } from "../nodes/ranks.tsx";
import { Badge, Loaded } from "../parts.tsx";
import { PipelineGraph } from "../pipeline/graph.tsx";
import { goTo, linkTo, useTitle } from "../route.ts";
import { RerunFailures, Stop } from "./actions.tsx";
import { Facts } from "./facts.tsx";
import { Outputs } from "./outputs.tsx";
import { Plots } from "./plots.tsx";
import { Standing } from "./standing.tsx";
import { Timeline } from "./timeline.tsx";

/** A job that has ended can still be rerun or removed. */
const pauseAfter = ({ verdict }: JobView) => (verdict ? 2 : 1) * POLL_MS;

/** `reference` is an id or a name as the address has it, and so is encoded already. */
export function JobPage({ reference, query }: { reference: string; query: Record<string, string> }) {
  const readJob = async ({ signal }: Reading<JobView>) => {
    const job = await call<JobView>(`jobs/${reference}`, { signal });
    // A name comes to mean another job when one is submitted under it. So the address takes the id that it means now.
    if (job.id !== reference) goTo(linkTo(`jobs/${job.id}`, query), { replace: true });
    return job;
  };
  const { value, refusal } = useLive(`jobs/${reference}`, readJob, pauseAfter);
  const job = value?.id === reference ? value : undefined;
  useTitle(job?.name ?? "Job");
  return <Loaded live={{ value: job, refusal }}>{(shown) => <Job job={shown} query={query} />}</Loaded>;
}

function Job({ job, query }: { job: JobView; query: Record<string, string> }) {
  const attempt = job.attempts[Number(query.attempt) - 1] ?? job.attempts.at(-1);
  return (
    <>
      <div class="heading">
        <h1>
          {job.name} <Badge state={shownStateOf(job)} />
        </h1>
        {!job.verdict && <Stop job={job} />}
      </div>
      <Standing job={job} />
      <RerunFailures job={job} />
      <Facts job={job} />
      {job.spec.commands.length > 0 && (
        <details>
          <summary>Commands</summary>
          <pre class="commands">{job.spec.commands.join("\n")}</pre>
        </details>
      )}
      {job.children && <Children parent={job} query={query} />}
      {attempt && <Attempts job={job} shown={attempt} />}
    </>
  );
}

function Children({ parent, query }: { parent: JobView; query: Record<string, string> }) {
  if (parent.pipeline) return <PipelineGraph pipeline={parent} />;
  return parent.spec.cluster ? <Ranks job={parent} chosen={query.rank} /> : <ArrayChildren array={parent} />;
}

/** These reasons show best on the plots. For anything else, people come for the log. */
const PLOTTED_REASONS: (Reason | undefined)[] = ["oom_killed", "disk_full", "gpu_idle"];

function Attempts({ job, shown }: { job: JobView; shown: AttemptView }) {
  const hasPlotsFirst = PLOTTED_REASONS.includes(shown.verdict?.reason);
  return (
    <>
      <section>
        <h2>Timeline</h2>
        {job.attempts.map((attempt) => (
          <Timeline key={attempt.id} job={job} attempt={attempt} />
        ))}
      </section>
      {job.attempts.length > 1 && (
        <nav class="tabs" aria-label="Attempts">
          {job.attempts.map(({ id, number }) => (
            <a
              key={id}
              href={linkTo(`jobs/${job.id}`, { attempt: number })}
              aria-current={id === shown.id ? "page" : undefined}
            >
              Attempt {number}
            </a>
          ))}
        </nav>
      )}
      <div key={shown.id}>
        {hasPlotsFirst && <Plots attempt={shown} />}
        <Log jobId={job.id} attempt={shown.number} />
        {!hasPlotsFirst && <Plots attempt={shown} />}
        <Outputs job={job} attempt={shown} />
      </div>
    </>
  );
}
