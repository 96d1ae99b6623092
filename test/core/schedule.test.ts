import { expect, it } from "vitest";
import { applied, paused, resumed, withRunMade, withTimeTaken } from "../../core/schedule/schedule.ts";

const at = (text) => Date.parse(`${text}Z`);
const scheduleOf = (cron, timezone, now) =>
  applied(undefined, { name: "s", owner: "o", document: {}, cron, timezone }, now);

/** Looks at the schedule as a sweep would, and makes any run that it calls for. */
function look(before, now, isLastUnfinished = false) {
  const after = withTimeTaken(before, before, { jobId: `job at ${now}`, isLastUnfinished }, now);
  return after.starting ? withRunMade(after, after.starting) : after;
}

/** The times, in UTC, of the runs that looks every ten minutes make. */
function runsBetween(cron, timezone, from, to) {
  const runs = new Set();
  let schedule = scheduleOf([cron], timezone, at(from));
  for (let now = at(from); now <= at(to); now += 600_000) {
    schedule = look(schedule, now + 3000);
    if (schedule.last) runs.add(new Date(schedule.last.dueAt).toISOString().slice(5, 16));
  }
  return [...runs];
}

it.each([
  [
    "spring, in Paris",
    "30 2 * * *",
    "Europe/Paris",
    "2027-03-27",
    "2027-03-30",
    ["03-27T01:30", "03-28T01:30", "03-29T00:30"],
  ],
  [
    "autumn, in Paris",
    "30 2 * * *",
    "Europe/Paris",
    "2027-10-30",
    "2027-11-02",
    ["10-30T00:30", "10-31T00:30", "11-01T01:30"],
  ],
  [
    "spring, in New York",
    "30 2 * * *",
    "America/New_York",
    "2027-03-13",
    "2027-03-16",
    ["03-13T07:30", "03-14T07:30", "03-15T06:30"],
  ],
  [
    "autumn, in New York",
    "30 1 * * *",
    "America/New_York",
    "2027-11-06",
    "2027-11-09",
    ["11-06T05:30", "11-07T05:30", "11-08T06:30"],
  ],
])("runs once on each day around the change of the clocks in %s", (_, cron, timezone, from, to, runs) => {
  expect(runsBetween(cron, timezone, `${from}T00:00`, `${to}T00:00`)).toEqual(runs);
});

it.each([
  ["0 2,14 * * *", "03-28", ["01:00", "12:00"]],
  ["0 2,14 * * *", "10-31", ["00:00", "13:00"]],
  ["0,30 2 * * 0", "03-28", ["01:00", "01:30"]],
  ["0,30 2,3 * * 0", "03-28", ["01:00", "01:30"]],
  ["0,30 2 * * 0", "10-31", ["00:00", "00:30"]],
  ["0 */2 * * *", "10-31", ["00:00", "03:00", "05:00", "07:00", "09:00", "11:00", "13:00"]],
])("neither drops nor repeats the night's run of %s on %s", (cron, day, times) => {
  const from = new Date(at(`2027-${day}T00:00`) - 600_000).toISOString().slice(0, 16);
  expect(runsBetween(cron, "Europe/Paris", from, `2027-${day}T13:00`)).toEqual(times.map((time) => `${day}T${time}`));
});

it.each(["03-28", "10-31"])("runs an hourly line in every real hour of %s", (day) => {
  const runs = runsBetween("15 * * * *", "Europe/Paris", `2027-${day}T00:00`, `2027-${day}T04:00`);
  expect(runs).toEqual([0, 1, 2, 3].map((hour) => `${day}T0${hour}:15`));
});

it("makes one run for all the times that an outage has missed, and none for those of a pause", () => {
  const hourly = scheduleOf(["0 * * * *", "30 9 * * *"], "UTC", at("2027-01-01T00:10"));
  const caughtUp = look(hourly, at("2027-01-01T09:20"));
  expect(caughtUp).toMatchObject({ last: { dueAt: at("2027-01-01T01:00") }, nextAt: at("2027-01-01T09:30") });
  expect(look(caughtUp, at("2027-01-01T09:21"))).toBe(caughtUp);
  const later = at("2027-01-02T00:10");
  expect(look(resumed(look(paused(caughtUp), later), later), later).last).toEqual(caughtUp.last);
});

it("takes a due time once, though two looks both saw it", () => {
  const [read, now] = [scheduleOf(["* * * * *"], "UTC", 0), 60_000];
  const first = look(read, now);
  // The second look is so slow that the next time has come, and what it saw of the last run is stale.
  expect(withTimeTaken(first, read, { jobId: "second", isLastUnfinished: false }, 2 * now)).toBe(first);
});

it("records a time that is skipped, and keeps a due time when it is applied again unchanged", () => {
  const running = look(scheduleOf(["* * * * *"], "UTC", 0), 60_000);
  expect(look(running, 120_000, true)).toMatchObject({
    last: running.last,
    skipped: { count: 1, behind: "job at 60000" },
  });
  expect(applied(running, running, 121_000).nextAt).toBe(120_000);
  expect(applied(running, { ...running, cron: ["5 * * * *"] }, 121_000).nextAt).toBe(300_000);
});
