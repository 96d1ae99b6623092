// How long a job waits for an instance.
import { expect, it } from "vitest";
import { faultOf } from "../../core/cloud/faults.ts";
import { givenUp, shortOf, withLaunchFault } from "../../core/cloud/waits.ts";
import { keptWaiting } from "../../core/lifecycle.ts";
import { DAY, HOUR, MINUTE } from "../../core/units.ts";
import { queuedJob } from "../support/records.ts";

const fault = (kind) => faultOf(kind, "", "EC2's words", "an instance");
const reasonsAt = (job, ...times) => times.map((now) => givenUp(job, now)?.reason);

it.each([
  ["the job has waited for a busy host", (job) => keptWaiting(job, { reason: "busy", message: "" }, 50 * MINUTE)],
  ["an instance was launched, and did not boot", (job) => withLaunchFault(job, fault("boot"), "host", 50 * MINUTE)],
])("gives a second shortage its own hour, after %s", (_, between) => {
  const first = shortOf(queuedJob(), fault("shortage"), 0);
  expect(reasonsAt(first, 59 * MINUTE, HOUR)).toEqual([undefined, "no_capacity"]);
  const second = shortOf(between(first), fault("shortage"), 5 * HOUR);
  expect(reasonsAt(second, 5 * HOUR + 59 * MINUTE, 6 * HOUR)).toEqual([undefined, "no_capacity"]);
});

it.each(["throttled", "link"])("counts no launch as failed for a fault of the kind %s, and waits for a day", (kind) => {
  const hosts = ["a", "b", "c", "d"];
  const job = hosts.reduce((before, host) => withLaunchFault(before, fault(kind), host, 0), queuedJob());
  expect(reasonsAt(job, DAY - 1, DAY)).toEqual([undefined, "provision_failed"]);
});
