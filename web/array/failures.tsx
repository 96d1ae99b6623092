// An array's failures, grouped by reason, each with an example of what its children said.
import { childIdOf } from "../../core/array/ids.ts";
import type { JobView } from "../../core/job/job.ts";
import { counted } from "../../core/units.ts";
import { type Reason, reasons } from "../../core/verdict/verdict.ts";
import { FailureOf } from "../job/failure.tsx";
import { useLive } from "../live.ts";
import { linkTo } from "../route.ts";
import { findChildForEachCode } from "./exit-codes.ts";
import { colourOf, isFailure, type Outcomes } from "./outcomes.ts";

interface ArrayWithOutcomes {
  array: JobView;
  outcomes: Outcomes | undefined;
}

export function Failures({ array, outcomes }: ArrayWithOutcomes) {
  const groups = reasons
    .map((reason) => ({ reason, count: array.children?.reasons[reason] ?? 0 }))
    .filter(({ reason, count }) => count > 0 && isFailure(reason))
    .sort((a, b) => b.count - a.count);
  if (groups.length === 0) return null;
  return (
    <section>
      <h2>Failures</h2>
      <ul class="cards failures">
        {groups.map((group) => (
          <Group key={group.reason} array={array} outcomes={outcomes} {...group} />
        ))}
      </ul>
    </section>
  );
}

function Group({ array, outcomes, reason, count }: ArrayWithOutcomes & { reason: Reason; count: number }) {
  const examples = array.summary?.examples[reason] ?? [];
  // The sample is taken once the array has ended, since it would change with each new failure.
  const isSampled = reason === "exit_nonzero" && count > 1 && !!array.verdict;
  const sampled = useLive<string[]>(
    `examples of ${reason} in ${array.id}`,
    async ({ signal }) => (isSampled && outcomes ? findChildForEachCode(array.id, outcomes, signal) : []),
    () => undefined,
    isSampled && outcomes,
  ).value;
  const shownIds = sampled?.length ? sampled : examples.slice(0, 1).map((index) => childIdOf(array.id, index));
  return (
    <li class="card edged" style={{ "--tone": `var(${colourOf(reason)})` }}>
      <h3>
        <code>{reason}</code>{" "}
        <a href={linkTo("jobs", { parent: array.id, reason })}>{counted(count, "child", "children")}</a>
      </h3>
      <p class="examples">
        {examples.length > 0 && <span class="quiet">{count > 1 ? "Indexes" : "Index"}</span>}
        {examples.map((index) => (
          <a key={index} href={linkTo(`jobs/${childIdOf(array.id, index)}`)} aria-label={`Child ${index}`}>
            {index}
          </a>
        ))}
        {examples.length === 0 ? "These children were never made." : count > examples.length && "…"}
      </p>
      {shownIds.map((id, place) => (
        <div key={id} class="lead">
          {count > 1 && <h4>{place === 0 ? "For example" : "With another exit code"}</h4>}
          <FailureOf id={id} />
        </div>
      ))}
    </li>
  );
}
