import type { Attempt, Job } from "./job.ts";
import type { Plan } from "./protocol.ts";

/** For a job without an image, on any host but the local one. It has bash, git, a compiler, pip and uv. */
const DEFAULT_IMAGE = "ghcr.io/astral-sh/uv:python3.13-bookworm";

/** What the shim is told to run for this attempt. */
export function planOf({ id, spec }: Job, { number, runtime, reserved, diskLimitBytes }: Attempt): Plan {
  return {
    runtime,
    image: runtime === "docker" ? (spec.image ?? DEFAULT_IMAGE) : undefined,
    commands: spec.commands,
    entrypoint: spec.entrypoint,
    shell: spec.shell ?? (runtime === "docker" && !spec.image ? "/bin/bash" : undefined),
    user: spec.user,
    workingDir: spec.workingDir,
    env: {
      BERTH_JOB_ID: id,
      BERTH_JOB_NAME: spec.name,
      BERTH_ATTEMPT: String(number),
      BERTH_CPUS: String(reserved.cpus),
      BERTH_MEMORY_BYTES: String(reserved.memoryBytes),
      ...spec.env,
    },
    ...reserved,
    shmBytes: spec.resources.shmBytes ?? Math.floor(reserved.memoryBytes / 2),
    diskLimitBytes,
    maxDurationSeconds: spec.maxDurationSeconds,
    stopDurationSeconds: spec.stopDurationSeconds,
  };
}
