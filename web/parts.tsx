// What every view shows in the same way.
import type { ComponentChildren } from "preact";
import type { HostView } from "../core/api/fleet-view.ts";
import type { JobView } from "../core/job/job.ts";
import { formatDuration, SECOND } from "../core/units.ts";
import type { Live } from "./live.ts";

type State = JobView["state"] | HostView["state"] | "skipped" | "paused";

const tones: Partial<Record<State, string>> = {
  succeeded: "good",
  ready: "good",
  running: "busy",
  failed: "bad",
  unhealthy: "bad",
  unreachable: "bad",
  lost: "bad",
  stopped: "warn",
  paused: "warn",
  draining: "warn",
  drained: "warn",
};

export const toneOf = (state: State): string => tones[state] ?? "idle";

export const Badge = ({ state }: { state: State }) => <span class={`badge ${toneOf(state)}`}>{state}</span>;

export const Problem = ({ text }: { text: string | undefined }) =>
  text ? (
    <p class="notice bad" role="alert">
      {text}
    </p>
  ) : null;

export const Empty = ({ children }: { children: ComponentChildren }) => <p class="empty">{children}</p>;

export function Loaded<T>({ live, children }: { live: Live<T>; children(value: T): ComponentChildren }) {
  if (live.refusal) return <Problem text={live.refusal} />;
  return live.value ? (
    children(live.value)
  ) : (
    <p class="empty" role="status">
      Loading…
    </p>
  );
}

/** A part of the page that is too costly to keep live says how old it may be. */
export const ReadEvery = ({ what, ms }: { what: string; ms: number | undefined }) =>
  ms && ms > 2 * SECOND ? <p class="quiet lead">{`${what} read again every ${formatDuration(ms)}.`}</p> : null;

/** `5 min ago`, or `in 2 h`. */
export function RelativeTime({ time }: { time: string }) {
  const ms = Date.now() - Date.parse(time);
  const words =
    ms < -SECOND ? `in ${formatDuration(-ms)}` : ms < 10 * SECOND ? "just now" : `${formatDuration(ms)} ago`;
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {words}
    </time>
  );
}

/** One row of a list with the class `gauges`. */
export const Gauge = ({ label, value, of, text }: { label: string; value: number; of: number; text: string }) => (
  <>
    <dt>{label}</dt>
    <dd>
      <progress aria-label={label} aria-valuetext={text} value={value} max={of} class={value >= of ? "warn" : "busy"} />
    </dd>
    <dd class="quiet">{text}</dd>
  </>
);

/** On a narrow screen its rows become cards. */
export const Table = ({ titles, children }: { titles: string[]; children: ComponentChildren }) => (
  <table class="rows">
    <thead>
      <tr>
        {titles.map((title) => (
          <th key={title} scope="col">
            {title}
          </th>
        ))}
      </tr>
    </thead>
    <tbody>{children}</tbody>
  </table>
);

export const percent = (part: number, whole: number): string => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
