// What the page can do to a job: stop it, and run its failures again.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { withQuery } from "../../core/api/query.ts";
import { memoryForRerun } from "../../core/array/summary.ts";
import { messageOf } from "../../core/errors.ts";
import type { JobView } from "../../core/job/job.ts";
import { parseSize } from "../../core/units.ts";
import { call } from "../api.ts";
import { Problem } from "../parts.tsx";
import { goTo, linkTo } from "../route.ts";

export function Stop({ job }: { job: JobView }) {
  const [problem, setProblem] = useState<string>();
  const button = useRef<HTMLButtonElement>(null);
  // The button goes when the job ends. If it has the focus, the view takes that over, so that a keyboard keeps its place.
  useLayoutEffect(() => {
    const shown = button.current;
    return () => {
      if (document.activeElement === shown) shown?.closest("main")?.focus({ preventScroll: true });
    };
  }, []);
  const stop = () => {
    if (job.stopRequestedAt || !confirm(`Stop ${job.name}?`)) return;
    void call(`jobs/${job.id}/stop`, { method: "POST" })
      .then(() => undefined, messageOf)
      .then(setProblem);
  };
  return (
    <>
      <button type="button" ref={button} class="danger" aria-disabled={!!job.stopRequestedAt} onClick={stop}>
        {job.stopRequestedAt ? "Stopping…" : "Stop"}
      </button>
      <Problem text={problem} />
    </>
  );
}

/** It is offered for an array or a pipeline that has ended without succeeding. */
export function RerunFailures({ job }: { job: JobView }) {
  const [problem, setProblem] = useState<string>();
  const { id, children, verdict, state, parent, spec, summary } = job;
  const [typed, setTyped] = useState<string>();
  const memory = typed ?? memoryForRerun(summary) ?? "";
  // A second press, or a press after a lost answer, finds the same rerun.
  const key = useMemo(() => crypto.randomUUID(), [memory]);
  if (!children || !verdict || state === "succeeded" || parent || spec.cluster) return null;

  const rerun = (event: Event) => {
    event.preventDefault();
    // In a job file a bare number means GB, which here could launch very large instances by a slip.
    if (memory.trim() && !(/[a-z]/i.test(memory) && parseSize(memory)))
      return setProblem("Give the memory with its unit, such as 512MB or 8GB.");
    const askedFrom = location.hash;
    call<JobView>(withQuery(`jobs/${id}/rerun`, { key, memory: memory.trim() }), { method: "POST" }).then(
      // The user may have gone to another view while the answer was slow.
      (made) => location.hash === askedFrom && goTo(linkTo(`jobs/${made.id}`)),
      (error) => setProblem(messageOf(error)),
    );
  };
  return (
    <form class="controls rerun" onSubmit={rerun}>
      {summary && (
        <label>
          Memory for the rerun
          <input
            name="memory"
            maxLength={40}
            value={memory}
            placeholder="The same as before"
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
        </label>
      )}
      <button type="submit">Rerun the failures</button>
      <Problem text={problem} />
    </form>
  );
}
