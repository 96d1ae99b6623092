// How long a job waits for an instance.
import { expect, it } from "vitest";
import { faultOf } from "../../core/capacity/faults.ts";
import { launchVerdict, withLaunchFault, withRefusalNoted } from "../../core/capacity/launch-history.ts";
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

it.each([
  ["shortage", 60],
  ["throttled", DAY / MINUTE],
])(
  "counts only five minutes of a 50 minute outage of Berth's towards the wait for a launch that is %s",
  (kind, limit) => {
    const refusedOnce = withRefusalNoted(queuedJob(), fault(kind), 0);
    expect(givenUpAfter(refusedOnce, kind, 50 * MINUTE)[0]).toBe(limit - 5);
  },
);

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
