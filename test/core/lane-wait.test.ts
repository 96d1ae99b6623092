// Which jobs share the wait of their lane's first job for a host that is out of service.
import { expect, it } from "vitest";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { withWaitOf } from "../../core/queue/lane-wait.ts";
import { HOUR, isoTime, MINUTE } from "../../core/units.ts";
import { queuedJob } from "../support/records.ts";

function waitingJob(reason, since, { memory = "8GB", queuedAt = 0, isSecondWait } = {}) {
  const job = { ...queuedJob({ resources: { memory } }), submittedAt: isoTime(queuedAt) };
  return { ...keptWaiting(job, { reason, message: "" }, since, { isSecondWait }), waitingSince: since };
}
const clockOf = ({ waiting, waitingSince, isInSecondWait }) => [waiting.reason, waitingSince, !!isInSecondWait];

const LATER = HOUR + 20 * MINUTE;

// biome-ignore format: a table
it.each([
  ["a job far back", waitingJob("dispatch", 0), ["out_of_service", HOUR, true]],
  ["a smaller job far back", waitingJob("dispatch", 0, { memory: "5GB" }), ["out_of_service", HOUR, true]],
  ["a job as large, which was last seen to wait for room", waitingJob("busy", 0), ["out_of_service", HOUR, true]],
  ["a smaller job that waits for room", waitingJob("busy", 0, { memory: "5GB" }), ["busy", 0, false]],
  ["a job that was queued during it", waitingJob("dispatch", LATER, { queuedAt: LATER }), ["out_of_service", LATER, false]],
])("gives the right clock to %s when the first job's second wait has run out", (_, job, clock) => {
  const first = waitingJob("out_of_service", HOUR, { isSecondWait: true });
  expect(clockOf(withWaitOf(job, first, 3 * HOUR))).toEqual(clock);
});

it("keeps a job's second wait when the first job's first wait has run out", () => {
  const job = waitingJob("out_of_service", HOUR, { isSecondWait: true });
  expect(clockOf(withWaitOf(job, waitingJob("out_of_service", 0), LATER))).toEqual(["out_of_service", HOUR, true]);
});
