import type { AttemptView, JobView } from "../../core/job/job.ts";
import { counted, formatSize } from "../../core/units.ts";

export function Outputs({ job, attempt: { number, outputs, verdict } }: { job: JobView; attempt: AttemptView }) {
  if (job.spec.outputs.length === 0) return null;
  const absences = { missing: "The job did not make it.", failed: "It could not be kept." };
  const unknown = verdict ? "This attempt kept none." : "It is kept when the job ends.";
  return (
    <section>
      <h2>Outputs</h2>
      <ul class="outputs">
        {job.spec.outputs.map((path, index) => {
          const output = outputs[index];
          const url = `api/jobs/${job.id}/output?${new URLSearchParams({ path, attempt: String(number) })}`;
          return (
            <li key={path}>
              <code>{path}</code>
              <span class="quiet">
                {output?.state === "kept"
                  ? `${counted(output.files, "file")}, ${formatSize(output.size)}${output.leftOut ? `, without ${counted(output.leftOut, "unreadable path")}` : ""}`
                  : output
                    ? absences[output.state]
                    : unknown}
              </span>
              {output?.state === "kept" && verdict && (
                <a href={url} download aria-label={`Download ${path}`}>
                  Download as a tar
                </a>
              )}
            </li>
          );
        })}
      </ul>
      {outputs.some(({ state }) => state === "kept") && (
        <p class="quiet">
          To unpack them all into a folder:{" "}
          <code>{`berth outputs ${job.id}${number < job.attempts.length ? ` --attempt ${number}` : ""}`}</code>
        </p>
      )}
    </section>
  );
}
