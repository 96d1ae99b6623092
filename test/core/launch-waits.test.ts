// How long a job waits for an instance.
import { expect, it } from "vitest";
import { faultOf } from "../../core/capacity/faults.ts";
import { launchVerdict, withLaunchFault, withRefusalNoted } from "../../core/capacity/launch-history.ts";
import { awaitCatalogue } from "../../core/capacity/waits.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { DAY, HOUR, MINUTE } from "../../core/units.ts";
import { queuedJob } from "../support/records.ts";

const fault = (kind) => faultOf(kind, "", "EC2's words", "an instance");

/** The job meets the fault once a minute from `from` on. Gives how many minutes pass before it is given up, and why. */
function givenUpAfter(before, kind, from) {
  for (let [job, now] = [before, from]; now < from + 2 * DAY; now += MINUTE) {
    job = withRefusalNoted(job, fault(kind), now);
    const verdict = launchVerdict(job, now);
    if (verdict) return [(now - from) / MINUTE, verdict.reason];
  }
}

const shortOnce = () => withRefusalNoted(queuedJob(), fault("shortage"), 0);

it.each([
  ["it has waited for a busy host", (job) => keptWaiting(job, { reason: "busy", message: "" }, MINUTE), 30 * MINUTE],
  ["an instance failed to boot", (job) => withLaunchFault(job, fault("boot"), "host", MINUTE), 30 * MINUTE],
  ["Berth itself was down", (job) => job, 2 * HOUR],
])("gives a job's second shortage its own hour, after %s", (_, between, from) => {
  expect(givenUpAfter(between(shortOnce()), "shortage", from)).toEqual([60, "no_capacity"]);
});

it("counts only five minutes of a 50 minute outage of Berth's towards a shortage", () => {
  expect(givenUpAfter(shortOnce(), "shortage", 50 * MINUTE)).toEqual([55, "no_capacity"]);
});

it("still ends a job whose refusals always come far apart", () => {
  const times = Array.from({ length: 13 }, (_, index) => index * 20 * MINUTE);
  const job = times.reduce((before, now) => withRefusalNoted(before, fault("shortage"), now), queuedJob());
  expect(launchVerdict(job, times.at(-1)).reason).toBe("no_capacity");
});

it("ends no job for a shortage that Berth has not seen lately", () => {
  expect(launchVerdict(shortOnce(), 2 * HOUR)).toBeUndefined();
});

it("counts no throttled launch as failed, and waits for a day", () => {
  const throttled = (job, host) => withLaunchFault(job, fault("throttled"), host, 0);
  expect(givenUpAfter(["a", "b", "c", "d"].reduce(throttled, queuedJob()), "throttled", 0)).toEqual([
    DAY / MINUTE,
    "provision_failed",
  ]);
});

it.each([
  ["a minute ago", 2 * HOUR - MINUTE, "refuse"],
  ["before an outage of Berth's", MINUTE, "wait"],
])("ends no job for a denial of EC2's instance types unless it is recent: %s", (_, failedAt, kind) => {
  const job = keptWaiting(queuedJob(), { reason: "out_of_service", message: "" }, 0);
  expect(awaitCatalogue(job, { catalogue: { error: "denied", willPass: false, failedAt } }, 2 * HOUR).kind).toBe(kind);
});
