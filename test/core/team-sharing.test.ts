import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { keepingRoomIdle } from "../../core/job/lifecycle.ts";
import { planPass } from "../../core/queue/pass.ts";
import { NO_TEAMS } from "../../core/queue/team-limits.ts";
import { alertsOwed, NO_SPENDING, whyOverBudget, withAlertSent, withSpent } from "../../core/team/budget.ts";
import { isGranted, NO_HOLDS, withHolds } from "../../core/team/holds.ts";
import { DAY, GiB, MINUTE } from "../../core/units.ts";
import { hostWith, queuedJob, room, teamOf } from "../support/records.ts";

const jobOf = (team, { owner = "kim", cpu = 1, gpu, ...file } = {}) => ({
  ...queuedJob({ resources: { cpu, memory: "64MB", gpu }, ...file }),
  team,
  owner,
});
const jobsOf = (team, count, file) => Array.from({ length: count }, () => jobOf(team, file));
const heldBy = (team, cpus, owner = "kim") => ({ [`${team}-${owner}`]: { ...room(cpus, 0), team, owner } });
const pass = (jobs, hosts, teams, now = 0) =>
  planPass(jobs, hosts, undefined, now, { ...NO_TEAMS, teams: teams.map(teamOf) });
const placedIn = ({ decisions }) => decisions.flatMap(({ job, decision }) => (decision.kind === "place" ? job : []));
const teamsPlaced = (...given) => placedIn(pass(...given)).map(({ team }) => team);
const decisionOn = (job, { decisions }) => decisions.find((one) => one.job === job).decision;

it("gives busy teams room by their weights, whatever their jobs' priorities and ages", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 2, maxLength: 4 });
  fc.assert(
    fc.property(weights, fc.integer({ min: 1, max: 3 }), (given, rounds) => {
      const teams = given.map((weight, index) => ({ name: `t${index}`, weight }));
      const jobs = teams.flatMap(({ name }, index) => jobsOf(name, 20, { priority: 100 - index }));
      const placed = teamsPlaced(jobs, [hostWith("h", { cpus: rounds * given.reduce((a, b) => a + b) })], teams);
      expect(teams.map(({ name }) => placed.filter((team) => team === name).length)).toEqual(
        given.map((weight) => weight * rounds),
      );
    }),
    { numRuns: 30 },
  );
});

it("places a newcomer's first job next, and a team's own jobs by priority", () => {
  const [low, high, newcomers] = [jobOf("old"), jobOf("old", { priority: 100 }), jobOf("new")];
  const hosts = [hostWith("h", { reservations: heldBy("old", 2) })];
  expect(placedIn(pass([low, high, newcomers], hosts, [{ name: "old", weight: 100 }]))).toEqual([newcomers, high]);
});

it.each([
  ["less than its share", 1, "team"],
  ["its share", 2, undefined],
])("notes that another team has passed a large job over, if its team holds %s", (_, cpus, passedOverBy) => {
  const large = jobOf("a", { cpu: 3 });
  const result = pass(
    [large, jobOf("b")],
    [hostWith("h", { reservations: { ...heldBy("a", cpus), ...heldBy("b", 0.5) } })],
    [],
  );
  expect(decisionOn(large, result).passedOverBy).toBe(passedOverBy);
});

it("keeps room for such a job after five minutes, and not before", () => {
  const large = { ...jobOf("a", { cpu: 3 }), passedOverAt: 0, isPassedOverByTeam: true };
  const hosts = [hostWith("h", { reservations: { ...heldBy("a", 1), ...heldBy("b", 0.5) } })];
  const placedAt = (now) => teamsPlaced([large, jobOf("b")], hosts, [], now);
  expect([placedAt(4 * MINUTE), placedAt(5 * MINUTE)]).toEqual([["b"], []]);
});

describe("a large job that another team has passed over for five minutes", () => {
  const passedOver = { passedOverAt: 0, isPassedOverByTeam: true };
  const large = { ...jobOf("a", { cpu: 3, fleets: ["shared"] }), ...passedOver };
  const shared = hostWith("h", { fleet: "shared", reservations: { ...heldBy("a", 1), ...heldBy("b", 0.5) } });
  const other = hostWith("o", { fleet: "other", cpus: 1 });
  const placedWith = (jobs) => placedIn(pass([large, ...jobs], [shared, other], [], 5 * MINUTE));

  it("keeps its room, and does not put its team first on other hosts", () => {
    const [urgent, rival] = [jobOf("a", { fleets: ["other"], priority: 10 }), jobOf("b", { fleets: ["other"] })];
    expect(placedWith([urgent, rival, jobOf("b", { fleets: ["shared"] })])).toEqual([rival]);
  });

  it("does not put its team's more urgent jobs first on its own host", () => {
    const [urgent, rival] = [jobOf("a", { cpu: 2, priority: 10 }), jobOf("b", { cpu: 2 })];
    expect(placedWith([urgent, rival])).toEqual([rival]);
  });

  it("keeps its room while a more urgent job of its team brings out a defect", () => {
    const broken = jobOf("a", { priority: 10 });
    broken.spec = { ...broken.spec, volumes: undefined };
    expect(placedWith([broken, jobOf("b", { fleets: ["shared"] })])).toEqual([]);
  });

  it("leaves the team's limit to a more urgent job that waits for it", () => {
    const small = { ...jobOf("a", { fleets: ["shared"] }), ...passedOver };
    const waiting = { reason: "limit", message: "" };
    const urgent = { ...jobOf("a", { fleets: ["other"], priority: 10 }), waiting };
    const teams = [{ name: "a", limits: { cpu: 2 } }];
    expect(placedIn(pass([small, urgent], [shared, other], teams, 5 * MINUTE))).toEqual([urgent]);
  });
});

it.each([
  ["a", "from owner", undefined],
  ["b", "from team", "team"],
])("owes room to a team that has its share only if another team waited for it: a job of %s", (team, idle, by) => {
  const large = jobOf("a", { cpu: 6 });
  const hostHolding = (reservations) => [hostWith("h", { cpus: 8, reservations })];
  const behind = jobOf(team, { owner: "lee", cpu: 0.5 });
  const first = pass([large, behind], hostHolding({ ...heldBy("a", 1), ...heldBy(team, 2, "lee") }), []);
  const marked = keepingRoomIdle(large, decisionOn(large, first).startsKeepingRoomIdle);
  const later = pass([marked, jobOf("b")], hostHolding(heldBy("a", 4)), []);
  expect([marked.keepsRoomIdle, decisionOn(marked, later).passedOverBy]).toEqual([idle, by]);
});

it.each(["first", "second"])("notes that a job on two nodes keeps room idle on the %s of its hosts", (name) => {
  const large = jobOf("a", { cpu: 4, nodes: 2, image: "python" });
  const behind = jobOf("b", { resources: { cpu: 0.5, memory: "2GB" } });
  const hosts = ["first", "second"].map((one) =>
    // Only one host has room that the small job could use. The second is further from fitting the large job.
    hostWith(one, {
      memoryBytes: (one === name ? 16 : 1) * GiB,
      reservations: heldBy("b", one === "first" ? 1 : 2),
    }),
  );
  const planned = pass([large, behind], hosts, []);
  expect(decisionOn(behind, planned)).toMatchObject({ busyHost: name, waiting: { reason: "behind" } });
  expect(decisionOn(large, planned).startsKeepingRoomIdle).toBe("from team");
});

it("says which limit holds a job and how much of it is in use, and keeps no room for that job", () => {
  const [held, members] = [jobOf("a", { cpu: 2, owner: "lee" }), jobOf("a")];
  const hosts = [hostWith("h", { cpus: 6, reservations: { ...heldBy("a", 2), ...heldBy("b", 2.5) } })];
  const result = pass([held, members, jobOf("b")], hosts, [
    { name: "a", limits: { cpu: 3 }, member_limits: { cpu: 2 } },
  ]);
  expect([held, members].map((job) => decisionOn(job, result).waiting)).toEqual([
    {
      reason: "limit",
      message: "Waiting, because the team a has a limit of 3 CPUs. 2 are in use, and the job needs 2.",
    },
    {
      reason: "limit",
      message: expect.stringContaining("each member of the team a has a limit of 2 CPUs. 2 are in use"),
    },
  ]);
  expect([placedIn(result).map(({ team }) => team), result.holds]).toEqual([["b"], []]);
});

it("lets smaller jobs use the rest of a limit, unless the job that it holds is overdue or has a higher priority", () => {
  const hosts = [hostWith("h", { cpus: 8, reservations: heldBy("a", 2) })];
  const passWith = (large) => pass([large, jobOf("a")], hosts, [{ name: "a", limits: { cpu: 4 } }], 5 * MINUTE);
  const larges = [
    jobOf("a", { cpu: 4 }),
    { ...jobOf("a", { cpu: 4 }), passedOverAt: 0 },
    jobOf("a", { cpu: 4, priority: 1 }),
  ];
  expect(larges.map((large) => placedIn(passWith(large)).length)).toEqual([1, 0, 0]);
  expect(decisionOn(larges[0], passWith(larges[0])).passedOverBy).toBe("owner");
});

it("notes that a younger job of a member who holds less has taken the part of the limit that a job waits for", () => {
  const [large, small] = [jobOf("a", { cpu: 2 }), jobOf("a", { owner: "lee" })];
  const result = pass(
    [large, small],
    [hostWith("h", { reservations: heldBy("a", 1) })],
    [{ name: "a", limits: { cpu: 3 } }],
  );
  expect([placedIn(result), decisionOn(large, result).passedOverBy]).toEqual([[small], "owner"]);
});

it("has a job wait for the host on which its GPU memory is within its limit, and not end on another", () => {
  const cards = (count, gibibytes) =>
    Array.from({ length: count }, (_, id) => ({ id: `${id}`, name: "NVIDIA", memoryBytes: gibibytes * GiB }));
  const hosts = [
    hostWith("small", { gpus: cards(8, 16) }),
    hostWith("large", { gpus: cards(1, 80), reservations: { one: room(1, 1, ["0"]) } }),
  ];
  const job = jobOf("a", { gpu: { total_memory: "80GB.." } });
  expect(decisionOn(job, pass([job], hosts, [{ name: "a", limits: { gpu: 2 } }]))).toMatchObject({ busyHost: "large" });
});

it("holds only the jobs of a team whose record cannot be read", () => {
  const sharing = {
    ...NO_TEAMS,
    teams: [teamOf({ name: "a" })],
    unreadable: new Map([["a", new Error("it is not JSON")]]),
  };
  expect(planPass([jobOf("a"), jobOf("b")], [hostWith("h")], undefined, 0, sharing).decisions).toMatchObject([
    { decision: { waiting: { message: expect.stringContaining("it is not JSON") } } },
    { decision: { kind: "place" } },
  ]);
});

it("holds no job of CPUs behind one that waits for the limit on GPUs", () => {
  const gpus = ["0", "1"].map((id) => ({ id, name: "NVIDIA L4", memoryBytes: 22 * GiB }));
  const hosts = [hostWith("h", { gpus, reservations: { one: { ...room(1, 1, ["0"]), team: "a", owner: "kim" } } })];
  const jobs = [jobOf("a", { gpu: 1, priority: 9 }), jobOf("a")];
  expect(placedIn(pass(jobs, hosts, [{ name: "a", limits: { gpu: 1 } }]))).toEqual([jobs[1]]);
});

it("cuts an unstated size down to the limit, and ends a job that can no longer be within it", () => {
  const [open, large] = [{ ...queuedJob(), team: "a" }, jobOf("a", { cpu: 2 })];
  const result = pass([open, large], [hostWith("h")], [{ name: "a", limits: { cpu: 0.5, memory: "1GB" } }]);
  expect(decisionOn(open, result).placement.reserved).toMatchObject({ cpus: 0.5, memoryBytes: GiB });
  expect(decisionOn(large, result).verdict).toMatchObject({
    reason: "unschedulable",
    message: expect.stringContaining("the team a may use at most 0.5 CPUs"),
  });
});

it("keeps the waiting jobs of a team whose limit is no jobs", () => {
  const job = jobOf("a");
  expect(decisionOn(job, pass([job], [hostWith("h")], [{ name: "a", limits: { jobs: 0 } }])).waiting.reason).toBe(
    "limit",
  );
});

it("grants no more holds than the limits allow, to passes that each saw none of the others' placements", () => {
  const team = { name: "a", limits: { cpu: 6, jobs: 4 }, member_limits: { cpu: 4 } };
  const wanted = fc.record({ cpu: fc.constantFrom(0.5, 1, 2, 4), owner: fc.constantFrom("kim", "lee") });
  fc.assert(
    fc.property(
      fc.array(fc.array(wanted, { minLength: 1, maxLength: 6 }), { minLength: 2, maxLength: 4 }),
      (passes) => {
        let record = NO_HOLDS;
        const granted = passes.flatMap((files) => {
          const { holds } = pass(
            files.map((file) => jobOf("a", file)),
            [hostWith("h", { cpus: 64 })],
            [team],
          );
          record = withHolds(record, teamOf(team), [], {}, holds);
          return holds.filter((one) => isGranted(record.holds, one)).map(({ hold }) => hold);
        });
        const cpusOf = (...owners) =>
          granted.reduce((sum, { cpus, owner }) => sum + (owners.includes(owner) ? cpus : 0), 0);
        expect(granted.length).toBeGreaterThan(0);
        expect([
          granted.length <= 4,
          cpusOf("kim", "lee") <= 6,
          Math.max(cpusOf("kim"), cpusOf("lee")) <= 4,
        ]).not.toContain(false);
      },
    ),
  );
});

it("holds a team from 100% of its budget until the budget or the month changes, and tells of each mark once", () => {
  const [team, raised] = [100, 200].map((monthly) => teamOf({ name: "a", budget: { monthly } }));
  const alerts = [];
  let record = NO_SPENDING;
  const heldAfter = [79, 80, 85, 101, 95, 95, 101].map((spent) => {
    record = withSpent(record, 100, spent, 0);
    alerts.push(...alertsOwed("a", record));
    record = alerts.reduce(withAlertSent, record);
    return !!whyOverBudget(team, record, 0);
  });
  expect([heldAfter, alerts.map(({ percent }) => percent)]).toEqual([
    [false, false, false, true, true, false, true],
    [80, 100],
  ]);
  expect([whyOverBudget(raised, record, 0), whyOverBudget(team, record, 31 * DAY)]).toEqual([undefined, undefined]);
  expect(alertsOwed("a", withSpent(record, 100, 90, 31 * DAY))).toMatchObject([{ id: "a-1970-02-100-80" }]);
});
