// A job gets its stop signal and its kill on time. The shim keeps these times itself, so no fault excuses a miss,
// unless there was no shim.
import { MINUTE, SECOND } from "../../../core/units.ts";

const SLACK_MS = 3 * SECOND;
/** Of a spot notice's two minutes, a job gets one. */
const SPOT_GRACE_MS = 1 * MINUTE;

export const graceMsOf = ({ graceSeconds }) => graceSeconds * SECOND;

export function checkSignal({ audit, time }, container, kind) {
  const { attemptId, job, machine, startedAt, signalledAt, bytesToWrite, plan } = container;
  const isAfter = (dueAt) => time.now() > Math.max(dueAt, machine.shimStartedAt) + SLACK_MS;
  if (signalledAt === undefined && isAfter(startedAt + job.maxSeconds * SECOND))
    audit.fail("late", `${attemptId} ran on past its max_duration.`);
  if (kind !== "kill") return;
  if (isAfter(signalledAt + graceMsOf(job))) audit.fail("late", `${attemptId} was killed long after its grace.`);

  const isClosed = !!job.record.attempts.find(({ id }) => id === attemptId)?.verdict;
  const isOverDiskLimit = job.hasDiskLimit && bytesToWrite > plan.diskBytes;
  // The grace runs from when a shim wrote the stop down, and that shim may have died before it sent the signal.
  if (isClosed || isOverDiskLimit || machine.hasMet("shim crash")) return;
  const graceMs = Math.min(graceMsOf(job), machine.hasMet("spot reclaim") ? SPOT_GRACE_MS : Infinity);
  if (time.now() < (signalledAt ?? time.now()) + graceMs - SLACK_MS)
    audit.fail("wrongVerdicts", `${attemptId} was killed before its grace was over.`);
}
