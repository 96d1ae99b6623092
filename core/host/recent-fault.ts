// A host's record keeps its last fault for as long as nobody checks the host. After an outage of Berth's, or when a laptop
// with local mode wakes, that fault may be long over. So a job gives up on a host only for a fault that was seen lately.
import { timeouts } from "../limits.ts";
import type { Health } from "../protocol/protocol.ts";
import type { Host } from "./host.ts";
import { isStillRinging } from "./silence.ts";

const hasProblem = ({ problem, engineExpected }: Health) => !!problem || !!engineExpected;

/** Takes a host whose shim has just reported `health`. A host with no problem costs no write. */
export function withProblemNoted(record: Host, health: Health, now: number): Host {
  const { problemSeenAt } = record;
  if (!hasProblem(health)) return problemSeenAt === undefined ? record : { ...record, problemSeenAt: undefined };
  const isNoted = problemSeenAt !== undefined && now - problemSeenAt < timeouts.problemNoteMs;
  return isNoted ? record : { ...record, problemSeenAt: now };
}

/** Takes a host whose record says that it is out of service, and says whether Berth knows that it still is. */
export function isKnownToBeOutOfService(record: Host, now: number): boolean {
  if (record.intent !== "serve") return true;
  // A host that Berth has yet to dial has not failed at anything.
  if (record.enrolment?.requested) return false;
  // A host that rings is well, and Berth is shut out of it.
  if (isStillRinging(record, now)) return false;
  // Dials that fail at Berth's own end are seldom counted, though they go on.
  const uncountedMs = record.silence?.fault === "ours" ? timeouts.offlineDialSpacingMs : 0;
  return now - (faultSeenAt(record) ?? now) - uncountedMs <= timeouts.recentFaultMs;
}

/** A host that has never reported has no checks that could fail, only its enrolment. */
export const failsAtOurEnd = ({ intent, silence, health, enrolment }: Host): boolean =>
  intent === "serve" && (silence?.fault === "ours" || (!health && !!enrolment?.isErrorOurs));

/** Whether Berth has been dialling a silent host for too short a time to tell that the silence is the host's fault. */
export function isNewlyDialled({ intent, silence }: Host, now: number): boolean {
  const dialledSince = silence?.resumedAt ?? silence?.since;
  return intent === "serve" && dialledSince !== undefined && now - dialledSince < timeouts.unbrokenDialsMs;
}

function faultSeenAt({ silence, health, enrolment, problemSeenAt }: Host): number | undefined {
  const failedToEnrolAt = enrolment?.error ? enrolment.notBefore - timeouts.enrolAgainMs : undefined;
  if (silence) return Math.max(silence.countedAt, failedToEnrolAt ?? 0);
  return health ? problemSeenAt : failedToEnrolAt;
}
