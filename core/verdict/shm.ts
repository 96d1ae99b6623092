import { formatSize, sizeLiteral } from "../units.ts";
import type { Case, Finding } from "./case.ts";
import { isAftermath } from "./disk.ts";

/** /dev/shm was full shortly before a job failed. */
export function filledShm({ plan, evidence }: Case): Finding | undefined {
  const { shm, memory, disk, signs } = evidence;
  const complained = signs.includes("no_space") || signs.includes("bus_error");
  const measured = isAftermath(shm.fullAt, evidence, complained);
  // A job can fill it and clean up between two looks. Then it said that it had no space while the disk had some, and
  // it held enough memory to have filled /dev/shm, which is not known to have gone unused.
  const diskHadSpace = !!disk.before && !disk.full;
  // Where /dev/shm is known to have been used, it is enough that the job may have held that much.
  const heldBytes = (shm.used ? memory.peakBoundBytes : undefined) ?? memory.peakBytes ?? 0;
  const couldHave = plan.runtime === "docker" && shm.used !== false && heldBytes >= plan.shmBytes;
  if (!measured && !(signs.includes("no_space") && diskHadSpace && couldHave)) return undefined;

  const shmBytes = plan.shmBytes * 2;
  // Shared memory counts toward the memory limit.
  const memoryToo = shmBytes > plan.memoryBytes / 2 ? `, and resources.memory to ${sizeLiteral(shmBytes * 2)}` : "";
  return {
    reason: "shm_full",
    message: `The job filled its ${formatSize(plan.shmBytes)} of shared memory, /dev/shm, and exited with code ${evidence.exitCode}.`,
    hint: `Raise resources.shm_size to ${sizeLiteral(shmBytes)} or more${memoryToo}.`,
    evidence: { limitBytes: plan.shmBytes, peakBytes: shm.peakBytes, source: measured ? "measured" : "memory_peak" },
  };
}
