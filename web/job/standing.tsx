// Where a job stands: its verdict, what it waits for, or what it is doing.
import { describeCounts } from "../../core/array/counts.ts";
import type { JobView } from "../../core/job/job.ts";
import { shownStateOf } from "../../core/job/shown-state.ts";
import { formatSize } from "../../core/units.ts";
import { smallerSize } from "../../core/verdict/advice.ts";
import type { Verdict } from "../../core/verdict/verdict.ts";
import { toneOf } from "../parts.tsx";

export const Standing = ({ job }: { job: JobView }) => (
  <div
    class={`card verdict ${toneOf(shownStateOf(job))}`}
    role="status"
    aria-live={job.children && !job.verdict ? "off" : undefined}
  >
    {job.verdict ? <Why verdict={job.verdict} advice={job.attempts.map(smallerSize).at(-1)} /> : <Doing job={job} />}
    {job.hostSilence && (
      <p class="notice warn">
        The host {job.hostSilence.host} is not answering, so the job may have moved on. {job.hostSilence.cause}
      </p>
    )}
  </div>
);

function Why({
  verdict: { reason, phase, message, hint, evidence },
  advice,
}: {
  verdict: Verdict;
  advice: string | undefined;
}) {
  const facts = Object.entries(evidence).filter(([, value]) => value !== undefined);
  return (
    <>
      <h2>
        <code>{reason}</code> {phase !== "run" && <small class="quiet">in phase {phase}</small>}
      </h2>
      <p>{message}</p>
      {(hint ?? advice) && (
        <p>
          <strong>Hint:</strong> {hint ?? advice}
        </p>
      )}
      {facts.length > 0 && (
        <details>
          <summary>Evidence</summary>
          <dl class="pairs">
            {facts.map(([name, value]) => (
              <div key={name}>
                <dt>{name}</dt>
                <dd>
                  {typeof value === "number" && name.endsWith("Bytes")
                    ? `${value} (${formatSize(value)})`
                    : String(value)}
                </dd>
              </div>
            ))}
          </dl>
        </details>
      )}
    </>
  );
}

function Doing({ job: { waiting, state, attempts, children } }: { job: JobView }) {
  const { host, pull, transfer } = attempts.at(-1) ?? {};
  const moved = transfer ?? (state === "pulling" ? pull?.progress : undefined);
  const moving = transfer && (transfer.of === "inputs" ? "Copying the job's files" : "Saving the job's outputs");
  const doing = { pulling: "Pulling its image", creating: "Getting ready", running: "Running" };
  return waiting ? (
    <>
      <h2>
        Waiting{" "}
        <small class="quiet">
          with the reason <code>{waiting.reason}</code>
        </small>
      </h2>
      <p>{waiting.message}</p>
    </>
  ) : (
    <>
      <h2>{children ? describeCounts(children) : `${moving ?? Object(doing)[state] ?? "Placed"} on ${host}`}</h2>
      {moved && (
        <progress
          aria-label="Bytes moved"
          max={moved.totalBytes}
          value={moved.totalBytes ? moved.doneBytes : undefined}
        />
      )}
    </>
  );
}
