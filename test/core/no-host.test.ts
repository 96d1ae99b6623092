// What a job is told when no host can take it, and how long it waits for a host that does not answer.
import { expect, it } from "vitest";
import { capacityOf } from "../../core/host/host.ts";
import { withFailedDial } from "../../core/host/silence.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { DAY, GiB, MINUTE, MiB } from "../../core/units.ts";
import { hostWith, place, queuedJob, room } from "../support/records.ts";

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

const decisionOn = (resources, host = hostWith("a")) => place([queuedJob({ resources })], [host], 0)[0].decision;

it.each([
  [{ gpu: 1 }, "No host that the job may use has a GPU: leave out resources.gpu, or add a host that has one."],
  [{ cpu: 5 }, "Ask for less in resources, or add a larger host."],
  [{ memory: 512 }, "Ask for less in resources (a size with no unit is in GB), or add a larger host."],
  [{ disk: 512 }, "Ask for less in resources (a size with no unit is in GB), or add a larger host."],
])("gives a job that asks for %o the hint that fits its request", (resources, hint) => {
  expect(decisionOn(resources).verdict.hint).toBe(hint);
});

it("gives the hint that fits when a host has a GPU, or may have one", () => {
  const plain = hostWith("plain");
  const health = { ...plain.health, gpus: [{ id: "GPU-0", name: "NVIDIA A10", memoryBytes: 24 * GiB }] };
  const hintFor = (gpu, other) =>
    place([queuedJob({ image: "python", resources: { gpu } })], [plain, { ...hostWith("other"), ...other }], 0)[0]
      .decision.verdict.hint;
  const neverChecked = { health: undefined, enrolment: { error: "login refused", notBefore: 0 } };

  expect(hintFor({ memory: 24000 }, { health })).toContain("a size with no unit is in GB");
  expect(hintFor({ total_memory: 24000 }, { health })).toContain("a size with no unit is in GB");
  const withMore = { health: { ...health, gpus: [0, 1].map((id) => ({ id, name: "T4", memoryBytes: 16 * GiB })) } };
  const jobs = [queuedJob({ resources: { gpu: { memory: "20GB", count: 2 } } })];
  const hosts = [
    { ...plain, ...withMore },
    { ...hostWith("other"), health },
  ];
  expect(place(jobs, hosts, 0)[0].decision.verdict.hint).toBe("Ask for less in resources, or add a larger host.");
  expect(hintFor(2, { health })).toBe("Ask for less in resources, or add a larger host.");
  expect(hintFor(1, { health: { ...health, runtimes: ["process"] } })).toMatch(/^other has a GPU, but no Docker/);
  expect(hintFor(1, neverChecked)).toContain("never been able to check other");
});

it("says how much is lacking if, and only if, rounding hides it", () => {
  const mebibytes = Math.floor(capacityOf(hostWith("a").health).memoryBytes / MiB);
  const busy = hostWith("a", { reservations: { other: room(1, 1) } });
  const lack = /That is [\d.]+ MiB too little memory\.$/;
  expect(decisionOn({ memory: `${mebibytes + 5}MB` }).verdict.message).toMatch(lack);
  expect(decisionOn({ memory: `${mebibytes + 500}MB` }).verdict.message).toMatch(/for jobs\.$/);
  expect(decisionOn({ memory: `${mebibytes - 1024 + 5}MB` }, busy).waiting.message).toMatch(lack);
  expect(decisionOn({ memory: `${mebibytes}MB` }, busy).waiting.message).toMatch(/free\.$/);
});
