// The ranks of a job on several nodes, side by side.
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { useChildren } from "../job/children.ts";
import { curvesOf } from "../job/curves.ts";
import { Plot } from "../job/plots.tsx";
import { LastLines } from "../log/log.tsx";
import { Badge, Loaded, toneOf } from "../parts.tsx";
import { linkTo } from "../route.ts";

/** Each rank that is shown has its log followed, which on a stack is a login to its host every second or two. */
const SIDE_BY_SIDE = 4;

/** The ranks that are shown are those around `chosen`, or else those around the rank that failed first. */
export function Ranks({ job, chosen }: { job: JobView; chosen: string | undefined }) {
  const cause = job.verdict?.evidence.rank;
  const first = Math.floor((Number(chosen ?? cause) || 0) / SIDE_BY_SIDE) * SIDE_BY_SIDE;
  const isShown = ({ index = 0 }: JobView) => first <= index && index < first + SIDE_BY_SIDE;
  return (
    <section>
      <h2>Ranks</h2>
      <Loaded live={useChildren(job)}>
        {(ranks) => (
          <>
            {ranks.length > SIDE_BY_SIDE && (
              <nav class="rank-picker" aria-label="Ranks">
                {ranks.map((rank) => (
                  <a
                    key={rank.id}
                    href={linkTo(`jobs/${job.id}`, { rank: rank.index })}
                    class={`badge ${toneOf(shownStateOf(rank))}`}
                    aria-label={`Rank ${rank.index}, ${shownStateOf(rank)}`}
                    aria-current={isShown(rank) || undefined}
                  >
                    {rank.index}
                  </a>
                ))}
              </nav>
            )}
            <ol class="cards ranks">
              {ranks.filter(isShown).map((rank) => (
                <Rank key={rank.id} rank={rank} isCause={rank.index === cause} />
              ))}
            </ol>
          </>
        )}
      </Loaded>
    </section>
  );
}

function Rank({ rank, isCause }: { rank: JobView; isCause: boolean }) {
  const attempt = rank.attempts.at(-1);
  // A rank whose command has ended has no verdict of its own until all the ranks have ended.
  const verdict = rank.verdict ?? attempt?.verdict;
  const curves = attempt ? curvesOf(attempt).filter(({ title }) => title === "Memory" || title === "GPU 0 use") : [];
  return (
    <li class={`card edged ${toneOf(shownStateOf(rank))} ${isCause ? "cause" : ""}`}>
      <div>
        <h3>
          <a href={linkTo(`jobs/${rank.id}`)}>Rank {rank.index}</a> <Badge state={shownStateOf(rank)} />{" "}
          {isCause && <em>First cause</em>}
        </h3>
        <p class="quiet">{attempt && `Attempt ${attempt.number}, on ${attempt.host}`}</p>
        <p>
          {verdict && <code>{verdict.reason}</code>} {(verdict ?? rank.waiting)?.message}
        </p>
      </div>
      <div>
        {curves.map((curve) => (
          <Plot key={curve.title} curve={curve} />
        ))}
      </div>
      <div>
        {attempt?.startedAt && <LastLines key={attempt.id} jobId={rank.id} attempt={attempt.number} count={8} />}
      </div>
    </li>
  );
}
