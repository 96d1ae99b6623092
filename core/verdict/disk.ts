import { counted, formatSize, GiB, MINUTE, SECOND, sizeLiteral } from "../units.ts";
import { type Case, type Finding, type Suspicion, sentences, sinceStart } from "./case.ts";
import type { Evidence, Writes } from "./evidence.ts";

/** How long after a shortage a failure can still be put down to it: if the job is tied to it, and if only by time. */
const AFTERMATH_MS = { tied: 5 * MINUTE, loose: 3 * SECOND };

export const isAftermath = (at: number | undefined, { endedAt = 0 }: Evidence, isTied: boolean): boolean =>
  at !== undefined && endedAt - at <= AFTERMATH_MS[isTied ? "tied" : "loose"];

/** The job wrote more than `resources.disk` allows. */
export function overDiskLimit({ plan, policy, evidence }: Case): Finding | undefined {
  const limitBytes = plan.diskLimitBytes;
  const writtenBytes = evidence.disk.written?.bytes ?? 0;
  if (limitBytes === undefined || writtenBytes <= limitBytes) return undefined;
  return {
    reason: "disk_full",
    message: sentences(
      `The job wrote ${formatSize(writtenBytes)}, over its ${formatSize(limitBytes)} disk limit.`,
      evidence.interruption?.by === "disk_limit" && `Berth ended it${sinceStart(evidence, evidence.interruption.at)}.`,
    ),
    hint: `Raise ${typeof policy.onDiskFull === "object" ? "on_disk_full.max" : "the limit in resources.disk"} to ${sizeLiteral(writtenBytes * 2)} or more.`,
    evidence: { resource: "bytes", filledBy: "job", limitBytes, writtenBytes },
  };
}

/** The engine said that there was no space for the image or the container. */
export function noSpaceToStart({ plan, policy, evidence }: Case, detail: string): Finding {
  const { before, full, imageBytes } = evidence.disk;
  const resource = full?.resource ?? "bytes";
  const what = evidence.fault?.kind === "pull" ? `pulling ${plan.image}` : "setting the job up";
  // Layers unpack to two or three times their size, and the engine holds both forms for a while.
  const needed = Math.max(before?.freeBytes ?? 0, 2 * (imageBytes ?? 0), plan.diskBytes);
  return {
    reason: "disk_full",
    message: sentences(
      `The disk ran out of ${resource === "inodes" ? "inodes" : "space"} while ${what}.`,
      before && `${before.path} had ${spaceIn(evidence, resource)} free beforehand.`,
      `The error was: ${detail}`,
    ),
    hint: resource === "inodes" ? MORE_INODES : moreDisk(policy, needed),
    evidence: { resource, ...before, imageBytes, detail },
  };
}

/** The disk was full shortly before a job failed, and the job may have needed it. */
export function filledDisk({ policy, evidence }: Case): Finding | undefined {
  const { before, full, written, neighbour, measuredFull, isSaidTooSmall } = evidence.disk;
  const filler = fillerOf(evidence);
  const isTied = filler === "job" || evidence.signs.includes("no_space") || !!isSaidTooSmall;
  const untouched = (filler === "other" || measuredFull) && written?.bytes === 0 && !written.files;
  if (!before || !full || !isAftermath(full.at, evidence, isTied) || (untouched && !isTied)) return undefined;
  // A job that ran into its time limit is only put down to the disk if it was stuck on one that it had filled.
  if (evidence.interruption && !(filler === "job" && isAftermath(full.at, evidence, false))) return undefined;

  const inodes = full.resource === "inodes";
  const amount = ({ bytes, files = 0 }: Writes = { bytes: 0 }) => (inodes ? counted(files, "file") : formatSize(bytes));
  const out = `ran out of ${inodes ? "inodes" : "space"}${sinceStart(evidence, full.since)}`;
  const started = `${spaceIn(evidence, full.resource)} was free when the job started`;
  const messages = {
    job: `This job filled the disk: ${before.path} ${out}. Berth saw the job write ${amount(written)}, and ${started}.`,
    other: `${before.path} ${out}, but not because of this job: it wrote ${amount(written)}, and another job wrote ${amount(neighbour)}.`,
    unknown: `${before.path} ${out}; ${started}. Berth saw the job write ${amount(written)}, but could not tell whose files filled the disk.`,
  };
  const needed = Math.max(written?.bytes ?? 0, before.freeBytes);
  const hints = {
    job: inodes ? MORE_INODES : moreDisk(policy, needed),
    other: "Run the job again. To keep jobs from filling the disk, give them a limit in resources.disk.",
  };
  return {
    reason: "disk_full",
    message: sentences(
      messages[filler],
      evidence.interruption
        ? "The job then kept running until its max_duration."
        : `The job exited with code ${evidence.exitCode}.`,
    ),
    hint: filler === "other" ? hints.other : hints.job,
    evidence: {
      resource: full.resource,
      filledBy: filler,
      ...before,
      writtenBytes: written?.bytes,
      writtenFiles: written?.files,
    },
  };
}

export function diskSuspicion({ evidence }: Case): Suspicion | undefined {
  if (!evidence.signs.includes("no_space") || evidence.disk.full) return undefined;
  if (evidence.disk.before) {
    const free = `${formatSize(evidence.disk.before.freeBytes)} free at the start`;
    return {
      note: `Its output says that it ran out of space, but the disk had ${free}, and Berth never saw it full.`,
      hint: "If the job tried to allocate more than that at once, reserve the space with resources.disk.",
    };
  }
  return {
    note: "Its output suggests that the disk was full. Berth cannot measure the Docker engine's disk from this host.",
    hint: "Check the engine's disk with `docker system df`.",
  };
}

/** Mentions a full disk in a verdict that has another reason. */
export function fullDiskInPassing({ evidence }: Case): string | undefined {
  const { full } = evidence.disk;
  if (!full) return undefined;
  const blame = fillerOf(evidence) === "other" ? ", not because of this job" : "";
  return `The disk was out of ${full.resource === "inodes" ? "inodes" : "space"}${sinceStart(evidence, full.since)}${blame}.`;
}

/** Whose writes filled the disk. Measurements lag behind a fast writer, so a fair part of the free space is enough. */
function fillerOf(evidence: Evidence): "job" | "other" | "unknown" {
  const { written, neighbour, full } = evidence.disk;
  const measure = full?.resource === "inodes" ? "files" : "bytes";
  const [own, theirs] = [written?.[measure] ?? 0, neighbour?.[measure] ?? 0];
  if (written && isLarge(evidence, written) && own * 4 >= theirs) return "job";
  return neighbour && isLarge(evidence, neighbour) ? "other" : "unknown";
}

function isLarge({ disk: { before, full } }: Evidence, { bytes, files = 0 }: Writes): boolean {
  return full?.resource === "inodes" ? files * 5 > (before?.freeInodes ?? 0) : bytes * 5 > (before?.freeBytes ?? 0);
}

function spaceIn({ disk: { before } }: Evidence, resource: "bytes" | "inodes"): string {
  return resource === "inodes"
    ? `room for ${counted(before?.freeInodes ?? 0, "file")}`
    : formatSize(before?.freeBytes ?? 0);
}

const MORE_INODES = "Write fewer files, or use a host with a larger disk, which has more inodes.";

function moreDisk(policy: Case["policy"], failedBytes: number): string {
  const times = (factor: number) => sizeLiteral(Math.ceil((Math.max(failedBytes, 1) * factor) / GiB) * GiB);
  if (typeof policy.onDiskFull === "object") return `Raise on_disk_full.max, to ${times(4)} for example.`;
  return `Ask for more with resources.disk: ${times(2)}.., so that the job goes to a host with that much free.`;
}
