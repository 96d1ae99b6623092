// What there is to plot of an attempt.
import type { AttemptView } from "../../core/job/job.ts";
import { counted, formatDuration, formatSize, SECOND } from "../../core/units.ts";

export interface Curve {
  title: string;
  /** Each holds from its time until the next. */
  seconds: number[];
  values: number[];
  limit: number | undefined;
  /** When the kernel killed a process, or the disk filled. */
  marks: number[];
  isBytes: boolean;
  caption: string;
  event: string | undefined;
}

/** CPU use and writes are first measured after a second, so a zero for such an attempt may only mean that nobody looked. */
export const endedTooSoon = ({ verdict, usage }: Pick<AttemptView, "verdict" | "usage">): boolean =>
  !!verdict && usage.memoryBytes.length <= 2;

export function curvesOf({
  usage,
  reserved,
  diskLimitBytes,
  startedAt,
  finishedAt,
  timeline,
  verdict,
}: AttemptView): Curve[] {
  if (!startedAt || usage.memoryBytes.length === 0) return [];
  const { stepSeconds, peak } = usage;
  const since = (at: string) => Math.max(0, Date.parse(at) - Date.parse(startedAt)) / SECOND;
  const steps = usage.memoryBytes.map((_, index) => index * stepSeconds);
  const end = Math.max(finishedAt ? since(finishedAt) : steps.length * stepSeconds, (steps.at(-1) ?? 0) + 0.001);
  const when = (kind: string) =>
    timeline.flatMap((event) => (event.kind === kind ? Math.min(since(event.at), end) : []));
  // A job that is ended for its own limit on writes leaves the disk itself with room.
  const full =
    when("disk_full").length > 0 || verdict?.reason !== "disk_full" ? when("disk_full") : [when("stopping")[0] ?? end];

  const curve = (
    title: string,
    points: number[],
    limit: number | undefined,
    caption: string,
    marks: number[] = [],
    event = "",
  ): Curve => ({
    title,
    // A GPU may have been sampled less often than the rest, or more.
    seconds: [
      ...points.map((_, index) => index * stepSeconds),
      Math.max(end, (points.length - 1) * stepSeconds + 0.001),
    ],
    values: [...points, points.at(-1) ?? 0],
    limit,
    marks: [...new Set(marks)],
    isBytes: true,
    caption,
    event: marks[0] === undefined ? undefined : `${event} after ${formatDuration(marks[0] * SECOND)}`,
  });
  // The peak is the kernel's own figure, and the curve is of samples.
  const unseen =
    peak.memoryBytes > 1.5 * Math.max(...usage.memoryBytes) ? ", counting file cache and moments between samples" : "";
  // The job numbers its GPUs in the order of its reservation, which need not be the order of their first samples.
  const nameOfGpu = (id: string) => `GPU ${reserved.gpus.indexOf(id)}`;
  const against = (bytes: number, limit?: number) =>
    `Peak ${formatSize(bytes)}${limit ? ` of a ${formatSize(limit)} limit` : " written, with no limit"}`;
  const isMeasured = ({ values, marks }: Curve) =>
    !endedTooSoon({ verdict, usage }) || marks.length > 0 || values.some((value) => value > 0);
  const cpuCaption = `Peak ${peak.cpus} of ${counted(reserved.cpus, "CPU")} reserved`;
  const cpu = { ...curve("CPU", usage.cpus, reserved.cpus, cpuCaption), isBytes: false };
  const disk = curve(
    "Disk",
    usage.diskBytes,
    diskLimitBytes,
    against(peak.diskBytes, diskLimitBytes),
    full,
    "Disk full",
  );
  return [
    curve(
      "Memory",
      usage.memoryBytes,
      reserved.memoryBytes,
      against(peak.memoryBytes, reserved.memoryBytes) + unseen,
      when("oom"),
      "Killed for memory",
    ),
    ...[cpu, disk].filter(isMeasured),
    ...(usage.gpus ?? []).flatMap(({ id, percent, meanPercent, memoryBytes, totalBytes }) => [
      { ...curve(`${nameOfGpu(id)} use`, percent, 100, `${Math.round(meanPercent)}% busy on average`), isBytes: false },
      curve(
        `${nameOfGpu(id)} memory`,
        memoryBytes,
        totalBytes,
        `Peak ${formatSize(Math.max(...memoryBytes))} of ${formatSize(totalBytes)}`,
      ),
    ]),
  ];
}
