import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { endedIn } from "../../core/array/counts.ts";
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { namesNeededBy } from "../../core/pipeline/graph.ts";
import { inWords, withCommas } from "../../core/units.ts";
import { pauseForChildren, useChildren } from "../job/children.ts";
import { FailureOf } from "../job/failure.tsx";
import { Badge, Empty, Loaded, ReadEvery, toneOf } from "../parts.tsx";
import { linkTo } from "../route.ts";
import { type Box, type Corner, layOut } from "./layout.ts";

export function PipelineGraph({ pipeline }: { pipeline: JobView }) {
  const causeId = pipeline.verdict?.evidence.jobId;
  return (
    <section>
      <div class="heading">
        <h2>Steps</h2>
        <a href={linkTo("jobs", { parent: pipeline.id })}>List the steps</a>
      </div>
      <Loaded live={useChildren(pipeline)}>
        {(steps) =>
          steps.length > 0 ? <Graph pipeline={pipeline} steps={steps} /> : <Empty>No step has been made.</Empty>
        }
      </Loaded>
      <ReadEvery what="The steps are" ms={pauseForChildren(pipeline)} />
      {typeof causeId === "string" && (
        <div class="card edged bad lead first-cause">
          <h3>The first cause</h3>
          <FailureOf id={causeId} />
        </div>
      )}
    </section>
  );
}

/** The pipeline's verdict names the job, which may be a child of a step. If it names none, it is the step that failed first. */
function firstCauseIn({ verdict }: JobView, steps: JobView[]): JobView | undefined {
  if (verdict?.evidence.jobId) return steps.find(({ id }) => String(verdict.evidence.jobId).startsWith(id));
  const failed = steps.filter((step) => step.state === "failed" && step.verdict?.reason !== "dependency_failed");
  return failed.toSorted((a, b) => String(a.finishedAt).localeCompare(String(b.finishedAt)))[0];
}

function Graph({ pipeline, steps }: { pipeline: JobView; steps: JobView[] }) {
  const { box, corners, edges, width, height } = useMemo(() => layOut(steps.map(({ spec }) => spec)), [steps.length]);
  const byName = new Map(steps.map((step) => [step.spec.name, step]));
  const cause = firstCauseIn(pipeline, steps);
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const corner = cause && corners.get(cause.spec.name);
    const { clientWidth = 0, clientHeight = 0 } = frame.current ?? {};
    if (corner) frame.current?.scrollTo(corner.left - (clientWidth - box.width) / 2, corner.top - clientHeight / 2);
  }, [cause?.id]);

  const isBlocked = ({ from, to }: { from: string; to: string }) =>
    byName.get(to)?.verdict?.reason === "dependency_failed" && byName.get(from)?.state === "failed";
  const pathOf = (some: typeof edges) => some.map(({ path }) => path).join("");
  return (
    <div class="card graph" ref={frame}>
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <path d={pathOf(edges.filter((edge) => !isBlocked(edge)))} />
          <path class="blocked" d={pathOf(edges.filter(isBlocked))} />
        </svg>
        <ol aria-label="Steps">
          {[...corners].map(([name, corner]) => {
            const step = byName.get(name);
            return step && <Step key={name} step={step} place={{ ...corner, ...box }} isCause={step === cause} />;
          })}
        </ol>
      </div>
    </div>
  );
}

function Step({ step, place, isCause }: { step: JobView; place: Corner & Box; isCause: boolean }) {
  const { id, spec, verdict, waiting } = step;
  const needs = namesNeededBy(spec);
  const box = {
    left: `${place.left}px`,
    top: `${place.top}px`,
    width: `${place.width}px`,
    height: `${place.height}px`,
  };
  const tone = verdict?.reason === "dependency_failed" ? "idle" : toneOf(shownStateOf(step));
  return (
    <li style={box} class={`${tone} ${isCause ? "cause" : ""}`}>
      <a href={linkTo(`jobs/${id}`)} title={`${spec.name}: ${(verdict ?? waiting)?.message ?? step.state}`}>
        <strong>{spec.name}</strong>
        <span class="quiet">
          <Badge state={shownStateOf(step)} /> {describeStep(step)}
        </span>
        {needs.length > 0 && <span class="unseen">It depends on {inWords(needs)}.</span>}
        {isCause && <em>First cause</em>}
      </a>
    </li>
  );
}

/** These words follow the badge with the step's state. */
function describeStep({ verdict, waiting, children, attempts, reused, state }: JobView): string | undefined {
  if (reused) return "in an earlier run";
  if (verdict?.reason === "dependency_failed") return "did not run";
  if (waiting) return `waiting: ${waiting.reason}`;
  if (!children && !verdict) return `on ${attempts.at(-1)?.host}`;
  if (!children) return state === "failed" ? verdict?.reason : undefined;
  const { failed } = children.states;
  const [count, what] = failed ? [failed, "failed"] : [endedIn(children), "ended"];
  return `${withCommas(count)} of ${withCommas(children.total)} ${what}`;
}
