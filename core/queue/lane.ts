// A lane is the queued jobs of one owner and team that placement can hardly tell apart. They go in the order of
// their age, so a dispatch pass reads only the first few of each lane, and its "no" for those answers for the rest.
import { createHash } from "node:crypto";
import type { Job } from "../job/job.ts";
import { whyContainer } from "../spec/job-spec.ts";
import { requestOf } from "./sizing.ts";

/** The lane of all jobs that are sitting out a pause before a retry. They go in the order in which their pauses end. */
export const PAUSED_LANE = "due";

/** A higher priority sorts first. */
export const priorityKey = ({ spec }: Job): string => String(100 - spec.priority).padStart(3, "0");

/** Format 1 had one lane for each priority. */
export const isOfFormat1 = (lane: string): boolean => /^\d+$/.test(lane);

/** Jobs of any kind are mixed in the lane of paused jobs, and in the lanes of format 1. */
export const holdsLikeJobs = (lane: string): boolean => lane !== PAUSED_LANE && !isOfFormat1(lane);

/**
 * Sizes count as alike up to the next power of two. Otherwise a sweep in which each job has its own size would make a
 * lane for each job. Where such a difference does decide which hosts a job can use, `ableHosts` splits the lane.
 */
const sizeClass = (size: number | undefined) => (size ? Math.ceil(Math.log2(size)) : null);

/** A list's cursor holds a lane's name, and has room for this much. Two lanes whose digests meet are merely one lane. */
const DIGEST_LENGTH = 9;

export function laneOf(job: Job): string {
  const { owner, team, ableHosts, spec } = job;
  const { cpus, memoryBytes, diskBytes, arch, gpu } = requestOf(job);
  const sizes = [cpus.min, cpus.max, memoryBytes.min, memoryBytes.max, diskBytes.min].map(sizeClass);
  const volumes = spec.volumes.flatMap(({ hostPath, optional }) => (optional ? [] : hostPath));
  const rules = [spec.privileged, volumes, !!whyContainer(spec), spec.reuseOnly];
  const likeness = JSON.stringify([
    team ? [owner, team] : owner,
    spec.fleets,
    sizes,
    ableHosts,
    arch,
    gpu,
    spec.instance,
    rules,
    ...(spec.cluster ? [spec.cluster.nodes] : []),
  ]);
  return `${priorityKey(job)}_${createHash("sha256").update(likeness).digest("hex").slice(0, DIGEST_LENGTH)}`;
}
