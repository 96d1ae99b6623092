// How long a job waits for a host that does not answer, and what it is told at the end.
import { expect, it } from "vitest";
import { withFailedDial } from "../../core/host/silence.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { DAY, MINUTE } from "../../core/units.ts";
import { hostWith, place, queuedJob } from "../support/records.ts";

const FIX_THE_HOST = /^Fix the host/;
const EARLIER_WAIT = "That leaves out an earlier wait";

/** Each minute Berth dials the job's only host and then runs a pass, except in the minutes for which it says not to. */
function waitForSilentHost({ fault = "network", dials = () => true, runsPass = dials }) {
  let [job, host] = [queuedJob(), hostWith("a")];
  for (let minute = 0; minute * MINUTE < 2 * DAY; minute++) {
    const now = minute * MINUTE;
    if (dials(minute)) host = withFailedDial(host, fault, "timed out", now);
    if (!runsPass(minute)) continue;
    const [{ decision }] = place([job], [host], now);
    if (decision.kind === "refuse") return { minute, ...decision.verdict };
    job = keptWaiting(job, decision.waiting, now, decision);
  }
}

const exceptBetween = (from, until) => (minute) => minute < from || minute >= until;

it.each([
  ["has no outage", () => true],
  ["has an outage early in that hour", exceptBetween(5, 30)],
  ["misses two dials near its end", exceptBetween(56, 58)],
])("ends the job after an hour if Berth %s", (_, dials) => {
  const { minute, message, hint } = waitForSilentHost({ dials });
  expect(minute).toBe(60);
  expect(message).not.toContain(EARLIER_WAIT);
  expect(hint).toMatch(FIX_THE_HOST);
});

it.each([
  ["the first pass after an outage comes before the first dial", exceptBetween(5, 121), exceptBetween(5, 120), 180],
  ["the first dial after an outage fails before the first pass", exceptBetween(5, 120), exceptBetween(5, 121), 181],
  ["an outage ends some minutes before the hour does", exceptBetween(5, 55), exceptBetween(5, 55), 120],
])("waits for a second hour, and says so, if %s", (_, dials, runsPass, endsAt) => {
  const { minute, message, hint } = waitForSilentHost({ dials, runsPass });
  expect(minute).toBe(endsAt);
  expect(message).toContain(`came into service in 60 min. ${EARLIER_WAIT}`);
  expect(hint).toMatch(FIX_THE_HOST);
});

it("starts the wait again only once, however often Berth is down", () => {
  expect(waitForSilentHost({ dials: (minute) => minute % 10 === 0 }).minute).toBe(120);
});

it("does not blame a host whose dials fail at Berth's own end", () => {
  const { minute, hint } = waitForSilentHost({ fault: "ours" });
  expect(minute).toBe(120);
  expect(hint).toMatch(/^A check failed at Berth's own end/);
});

it("does not blame a host that Berth has stopped dialling", () => {
  const { minute, hint } = waitForSilentHost({ dials: (minute) => minute < 5, runsPass: () => true });
  expect(minute).toBe(25 * 60);
  expect(hint).toMatch(/^Berth could not check every host/);
});
