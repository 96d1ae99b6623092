// When a job may give up on a host that is out of service.
import { expect, it } from "vitest";
import { isKnownToBeOutOfService, withProblemNoted } from "../../core/host/recent-fault.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { hostWith } from "../support/records.ts";

const NOW = 2 * HOUR;
const [lately, longAgo] = [NOW - MINUTE, NOW - 10 * MINUTE];
const healthy = hostWith("a");
const full = hostWith("a", { problem: { kind: "disk", message: "its disk is full" } });

const silentAt = (countedAt) => ({ silence: { failedDials: 9, countedAt, fault: "network", message: "" } });
const notEnrolledAt = (at) => ({ enrolment: { requested: false, notBefore: at + MINUTE, error: "it has no Node" } });

// biome-ignore format: a table
it.each([
  ["failed a dial lately", { ...healthy, ...silentAt(lately) }, true],
  ["has not been dialled since it failed one", { ...healthy, ...silentAt(longAgo) }, false],
  ["reported a problem lately", { ...full, problemSeenAt: lately }, true],
  ["has not been asked since it reported a problem", { ...full, problemSeenAt: longAgo }, false],
  ["reported a problem, and has been silent since", { ...full, problemSeenAt: longAgo, ...silentAt(lately) }, true],
  ["reported a problem to a release that stored no time", full, true],
  ["failed to enrol lately", { ...healthy, health: undefined, ...notEnrolledAt(lately) }, true],
  ["has not been tried since it failed to enrol", { ...healthy, health: undefined, ...notEnrolledAt(longAgo) }, false],
  ["went silent, and has failed to enrol since", { ...healthy, ...silentAt(longAgo), ...notEnrolledAt(lately) }, true],
  ["is yet to be enrolled", { ...healthy, enrolment: { requested: true, notBefore: 0 } }, false],
  ["has been drained", { ...healthy, intent: "drain", ...silentAt(longAgo) }, true],
])("knows whether a host that %s is still out of service", (_, host, isKnown) => {
  expect(isKnownToBeOutOfService(host, NOW)).toBe(isKnown);
});

it("notes a lasting problem now and then, and not at each report", () => {
  const noted = withProblemNoted(full, full.health, NOW);
  expect(withProblemNoted(noted, full.health, NOW + 5 * SECOND)).toBe(noted);
  expect(withProblemNoted(noted, full.health, NOW + MINUTE).problemSeenAt).toBe(NOW + MINUTE);
});

it("notes a wait for the engine as a problem", () => {
  expect(withProblemNoted(healthy, { ...healthy.health, engineExpected: true }, NOW).problemSeenAt).toBe(NOW);
});

it("clears the note when the problem has gone, and then leaves the record alone", () => {
  const cleared = withProblemNoted({ ...healthy, problemSeenAt: lately }, healthy.health, NOW);
  expect(cleared.problemSeenAt).toBeUndefined();
  expect(withProblemNoted(cleared, healthy.health, NOW + HOUR)).toBe(cleared);
});
