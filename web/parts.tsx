// What every view shows in the same way.
import type { ComponentChildren } from "preact";
import type { HostView } from "../core/api/fleet-view.ts";
import type { JobView } from "../core/job/job.ts";
import type { Live } from "./api.ts";

type State = JobView["state"] | HostView["state"];

const tones: Partial<Record<State, string>> = {
  succeeded: "good",
  ready: "good",
  running: "busy",
  failed: "bad",
  unhealthy: "bad",
  unreachable: "bad",
  lost: "bad",
  stopped: "warn",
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

/** The last value that was read, under any problem with reading it again. */
export function Loaded<T>({
  live: { value, problem },
  children,
}: {
  live: Live<T>;
  children(value: T): ComponentChildren;
}) {
  return (
    <>
      <Problem text={problem && (value ? `${problem} What follows may be out of date.` : problem)} />
      {value
        ? children(value)
        : !problem && (
            <p class="empty" role="status">
              Loading…
            </p>
          )}
    </>
  );
}
