import type { AttemptView, JobView } from "../../core/job/job.ts";
import { formatDuration } from "../../core/units.ts";
import { spansOf } from "./phases.ts";

export function Timeline({ job, attempt }: { job: JobView; attempt: AttemptView }) {
  const { number, host, verdict, placedAt } = attempt;
  const spans = spansOf(job, attempt, Date.now());
  const total = spans.reduce((sum, { ms }) => sum + ms, 1);
  const tone = !verdict
    ? "busy"
    : verdict.reason === "completed"
      ? "good"
      : verdict.reason === "stopped"
        ? "warn"
        : "bad";
  const last = spans.find(({ phase }) => phase === verdict?.phase) ?? spans.at(-1);
  const events = [
    { at: placedAt, message: `Placed on ${host}.` },
    ...attempt.timeline.toSorted((a, b) => a.at.localeCompare(b.at)),
  ];
  return (
    <div class="attempt">
      <h3>
        Attempt {number} <span class="quiet">on {host}</span> {verdict && <code>{verdict.reason}</code>}
      </h3>
      {verdict && verdict.message !== job.verdict?.message && <p>{verdict.message}</p>}
      <ol class="phases">
        {spans.map((span) => (
          <li key={span.phase} class={span === last ? tone : "idle"} style={{ flexGrow: (100 * span.ms) / total }}>
            {span.phase} <span class="quiet">{formatDuration(span.ms)}</span>
          </li>
        ))}
      </ol>
      <details>
        <summary>Events</summary>
        <ol class="events">
          {events.map(({ at, message }) => (
            <li key={at + message}>
              <time class="quiet" dateTime={at}>
                +{formatDuration(Date.parse(at) - Date.parse(job.submittedAt))}
              </time>
              {message}
            </li>
          ))}
        </ol>
      </details>
    </div>
  );
}
