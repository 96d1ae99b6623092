import { formatSize, sizeLiteral } from "../units.ts";
import type { Case, Finding } from "./case.ts";
import { isRecent } from "./disk.ts";

/** /dev/shm was full shortly before a job failed. */
export function filledShm({ plan, evidence }: Case): Finding | undefined {
  const { shm, memory, disk, signs } = evidence;
  // A job can fill it and exit between two looks. Then it said that it had no space, the disk had plenty, and it held
  // enough memory to have filled /dev/shm.
  const inferred =
    plan.runtime === "docker" &&
    shm.peakBytes === undefined &&
    signs.includes("no_space") &&
    !disk.full &&
    (memory.peakBytes ?? 0) >= plan.shmBytes;
  if (!isRecent(shm.fullAt, evidence) && !inferred) return undefined;

  const shmBytes = plan.shmBytes * 2;
  // Shared memory counts toward the memory limit.
  const memoryToo = shmBytes > plan.memoryBytes / 2 ? `, and resources.memory to ${sizeLiteral(shmBytes * 2)}` : "";
  return {
    reason: "shm_full",
    message: `The job filled its ${formatSize(plan.shmBytes)} of shared memory, /dev/shm, and exited with code ${evidence.exitCode}.`,
    hint: `Raise resources.shm_size to ${sizeLiteral(shmBytes)} or more${memoryToo}.`,
    evidence: { limitBytes: plan.shmBytes, peakBytes: shm.peakBytes, source: inferred ? "memory_peak" : "measured" },
  };
}
