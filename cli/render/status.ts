import { describeCounts } from "../../core/array/counts.ts";
import { describeOffer } from "../../core/capacity/offer-name.ts";
import { isPriced } from "../../core/cost/priced.ts";
import type { AttemptView, JobView, Notice } from "../../core/job/job.ts";
import { describeRepo } from "../../core/spec/repos.ts";
import { DEFAULT_TEAM } from "../../core/team/owner.ts";
import { counted, dollars, formatDuration, formatSize } from "../../core/units.ts";
import { smallerSize } from "../../core/verdict/advice.ts";
import { columns } from "./table.ts";
import { type Colors, plain, tinted, verdictLines } from "./text.ts";

/** `details` go after the verdict, or the state. */
export function statusLines(job: JobView, details: string[], colors: Colors): string[] {
  const headline = job.verdict
    ? verdictLines(job, job.verdict, colors)
    : [
        colors.bold(tinted(job.state, `${job.name} is ${job.state}`, colors)),
        ...(job.hostSilence
          ? [`  ${plain(`The job's host ${job.hostSilence.host} does not answer: ${job.hostSilence.cause}`)}`]
          : []),
        ...(job.waiting ? [`  ${plain(job.waiting.message)}`] : []),
        ...(job.children ? [`  ${describeCounts(job.children)}.`] : []),
      ];
  const facts = [
    ["Id", job.id],
    ["Owner", job.owner],
    ["Team", job.team === DEFAULT_TEAM ? null : job.team],
    ["Priority", job.spec.priority === 0 ? null : String(job.spec.priority)],
    ["Labels", pairs(job.spec.labels)],
    [job.step ? "Pipeline" : job.spec.cluster ? "Node of" : "Array", job.parent],
    ["Schedule", job.schedule],
    ["Variables", pairs(job.variables)],
    ["Image", job.spec.image],
    ["Code", job.spec.repo && plain(describeRepo(job.spec.repo))],
    ["Submitted", job.submittedAt],
    ["Stop requested", job.stopRequestedAt],
    ["Finished", job.finishedAt],
    ["Notices", job.notices?.map(describeNotice).join("\n")],
    ["Cost", isPriced(job) ? `${dollars(job.estimatedCost)}, estimated` : null],
  ].flatMap(([label = "", value]) => (value ? [[colors.dim(label), value]] : []));
  const last = job.attempts.at(-1);
  const advice = last && smallerSize(last);
  return [
    ...headline,
    ...details,
    "",
    ...columns(facts),
    ...job.attempts.flatMap((attempt) => ["", ...attemptLines(job, attempt, colors)]),
    ...(advice ? ["", advice] : []),
  ];
}

function describeNotice({ receiver, state, tries, problem }: Notice): string {
  const subject = `The notice to receiver ${receiver + 1}`;
  const count = counted(tries, "try", "tries");
  if (state === "delivered") return `${subject} was delivered.`;
  if (state === "failed") return `${subject} failed after ${count}: ${problem}.`;
  return problem
    ? `${subject} was not delivered in ${count}, and will be sent again: ${problem}.`
    : `${subject} is being sent.`;
}

const pairs = (values: Record<string, string> = {}) =>
  Object.entries(values)
    .map(([name, value]) => plain(`${name}=${value}`).slice(0, 200))
    .join("\n");

function attemptLines(job: JobView, attempt: AttemptView, colors: Colors): string[] {
  const { number, host, runtime, verdict, placedAt, timeline } = attempt;
  const after = (at: string) => colors.dim(`+${formatDuration(Date.parse(at) - Date.parse(job.submittedAt))}`);
  const events = [
    { at: placedAt, message: `Placed on ${host}${attempt.instance ? `, ${describeOffer(attempt.instance)}` : ""}.` },
    ...timeline.toSorted((a, b) => a.at.localeCompare(b.at)),
  ];
  const saidAbove = verdict?.message === job.verdict?.message;
  const body = [
    ...(verdict && !saidAbove ? [plain(verdict.message)] : []),
    ...columns(events.map(({ at, message }) => [after(at), plain(message)])),
    ...(attempt.startedAt ? columns(usageRows(attempt, colors)) : []),
  ];
  const title = `Attempt ${number}, ${runtime} on ${host}: ${verdict?.reason ?? job.state}`;
  return [colors.bold(title), ...body.map((line) => `  ${line}`)];
}

function usageRows({ usage, reserved, diskLimitBytes }: AttemptView, colors: Colors): string[][] {
  const { peak } = usage;
  const row = (label: string, points: number[], top: number, text: string) => [
    colors.dim(label),
    text,
    sparkline(points, top),
  ];
  const disk = diskLimitBytes ? `of a ${formatSize(diskLimitBytes)} limit` : "written";
  return [
    peak.memoryBytes > 0 &&
      row(
        "Memory",
        usage.memoryBytes,
        reserved.memoryBytes,
        `peak ${formatSize(peak.memoryBytes)} of a ${formatSize(reserved.memoryBytes)} limit`,
      ),
    usage.cpus.length > 1 &&
      row(
        "CPU",
        usage.cpus,
        Math.max(reserved.cpus, peak.cpus),
        `peak ${peak.cpus} of ${counted(reserved.cpus, "CPU")} reserved`,
      ),
    peak.diskBytes > 0 &&
      row("Disk", usage.diskBytes, diskLimitBytes ?? peak.diskBytes, `peak ${formatSize(peak.diskBytes)} ${disk}`),
    ...(usage.gpus ?? []).map(({ id, percent, meanPercent, memoryBytes, totalBytes }) =>
      row(
        `GPU ${reserved.gpus.indexOf(id)}`,
        percent,
        100,
        `${Math.round(meanPercent)}% busy on average, peak ${formatSize(Math.max(...memoryBytes))} of ${formatSize(totalBytes)}`,
      ),
    ),
  ].filter((found) => found !== false);
}

const BARS = "▁▂▃▄▅▆▇█";

const sparkline = (points: number[], top: number) =>
  points.length < 2
    ? ""
    : points.map((point) => BARS[Math.round(Math.min(1, point / top) * (BARS.length - 1))]).join("");
