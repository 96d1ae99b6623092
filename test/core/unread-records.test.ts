// While the record of a host or a fleet cannot be read, a job's refusal is held back, but not for ever.
import { expect, it } from "vitest";
import { faultOf } from "../../core/capacity/faults.ts";
import { launchVerdict, withRefusalNoted } from "../../core/capacity/launch-history.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { despiteUnreadRecords } from "../../core/queue/decision.ts";
import { DAY, HOUR, MINUTE } from "../../core/units.ts";
import { hostWith, place, queuedJob } from "../support/records.ts";

const onHost = (trouble) => (job, now) => place([job], [hostWith("a", trouble(now))], now)[0].decision;
const silent = (now) => ({ silence: { failedDials: 9, countedAt: now, fault: "network", message: "timed out" } });
const full = () => ({ problem: { kind: "disk", message: "its disk is full" } });

function inShortage(job, now) {
  const verdict = launchVerdict(job, now);
  if (verdict) return { kind: "refuse", verdict };
  const fault = faultOf("shortage", "", "EC2's words", "an instance");
  return { kind: "wait", waiting: { reason: "no_capacity", message: "" }, fault };
}

/** Runs a pass each minute, for two days at most. Gives the job's reason, and the hour in which it ended. */
function endOf(decide) {
  for (let [job, now] = [queuedJob(), 0]; now < 2 * DAY; now += MINUTE) {
    const { decision } = despiteUnreadRecords({ job, decision: decide(job, now) }, ["b"], now);
    if (decision.kind === "refuse") return [decision.verdict.reason, Math.floor(now / HOUR)];
    const { fault, waiting } = decision;
    job = keptWaiting(fault ? withRefusalNoted(job, fault, now) : job, waiting, now, decision);
  }
}

it.each([
  ["whose other host is silent", onHost(silent), "no_capacity", 24],
  ["whose other host has a full disk", onHost(full), "disk_full", 24],
  // While its refusal is held back, the job tries a launch every six minutes, of which five count.
  ["for which EC2 has no instance", inShortage, "no_capacity", 28],
])("ends a job %s after about a day", (_, decide, reason, hours) => {
  expect(endOf(decide)).toEqual([reason, hours]);
});
