import { otherFittingMemory } from "../../core/array/summary.ts";
import type { JobView } from "../../core/job/job.ts";
import { formatDuration, formatSize, SECOND } from "../../core/units.ts";
import { POLL_MS, useLive } from "../live.ts";
import { Loaded, ReadEvery } from "../parts.tsx";
import { linkTo } from "../route.ts";
import { Failures } from "./failures.tsx";
import { Grid } from "./grid.tsx";
import { type Outcomes, readOutcomes } from "./outcomes.ts";
import { SpreadChart } from "./spread.tsx";

export function ArrayChildren({ array }: { array: JobView }) {
  const { id, spec, verdict } = array;
  const count = spec.array?.count ?? 0;
  const pauseAfter = ({ pages }: Outcomes) => (verdict ? undefined : pages * POLL_MS);
  const live = useLive<Outcomes>(
    `outcomes of ${id}`,
    ({ signal }) => readOutcomes(id, count, signal),
    pauseAfter,
    !!verdict,
  );
  if (count === 0) return null;
  return (
    <>
      <section>
        <div class="heading">
          <h2>Children</h2>
          <a href={linkTo("jobs", { parent: id })}>List the children</a>
        </div>
        <Loaded live={live}>
          {(outcomes) => (
            <>
              <Grid array={array} outcomes={outcomes} />
              <ReadEvery what="The grid is" ms={pauseAfter(outcomes)} />
            </>
          )}
        </Loaded>
      </section>
      <Failures array={array} outcomes={live.value} />
      {live.value && <Spreads array={array} outcomes={live.value} />}
    </>
  );
}

function Spreads({ array: { summary, spec }, outcomes }: { array: JobView; outcomes: Outcomes }) {
  const { runMs, peakMemoryBytes, learned } = summary ?? {};
  const fitting = otherFittingMemory({ summary, spec });
  if (!runMs && !peakMemoryBytes) return null;
  return (
    <section>
      <h2>Time and memory</h2>
      <div class="plots">
        {runMs && (
          <SpreadChart
            title="Running time"
            bins={outcomes.runMs}
            spread={runMs}
            limit={spec.maxDurationSeconds && spec.maxDurationSeconds * SECOND}
            format={formatDuration}
          />
        )}
        {peakMemoryBytes && (
          <SpreadChart
            title="Peak memory"
            bins={outcomes.peakMemoryBytes}
            spread={peakMemoryBytes}
            limit={learned?.memoryBytes ?? spec.resources.memoryBytes?.min}
            format={formatSize}
          />
        )}
      </div>
      {fitting && (
        <p class="quiet lead">
          Each of these children would have fitted in <code>resources.memory: {fitting}</code>.
        </p>
      )}
    </section>
  );
}
