// Scale and cost, counted in the simulator and priced at AWS's list prices. Run with: npm run bench:scale
import {
  callsBeforeStart,
  cleanJob,
  idleStack,
  jobWithLaunch,
  loggingJob,
  readsWith,
} from "../test/simulation/cost/costs.ts";
import { dollarsFor, STANDING_DOLLARS } from "../test/simulation/cost/prices.ts";
import { burst } from "../test/simulation/cost/scale.ts";
import { hostWith, place, queuedJob, room } from "../test/support/records.ts";

const [MONTH_HOURS, LOGGING_HOURS, IDLE_HOURS] = [730, 30 * 24, 24];
const rounded = (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value);
const show = (measure, figures) => console.log(JSON.stringify({ measure, ...figures }, rounded));

show("from submit to start", { sequentialCalls: await callsBeforeStart() });

const clean = await cleanJob();
show("a clean job", { transitions: clean.transitions, dollars: dollarsFor(clean) });

// Each seed draws another time for the boot, during which functions wait for an instance that does not answer yet.
const launched = [];
for (let seed = 1; seed <= 40; seed++) launched.push((await jobWithLaunch(seed)).used);
const launchDollars = launched.map((used) => dollarsFor({ ...used, "metric hours": 0 }));
show("a job with a launch of its own, in 40 seeds", {
  leastDollars: Math.min(...launchDollars),
  mostDollars: Math.max(...launchDollars),
  seedsOverTarget: launchDollars.filter((dollars) => dollars > 0.001).length,
  metricHours: launched[0]["metric hours"],
});

const idleHourly = dollarsFor(await idleStack(IDLE_HOURS)) / IDLE_HOURS;
const monthly = { sweeps: idleHourly * MONTH_HOURS, ...STANDING_DOLLARS };
show("an idle stack's month", { dollars: Object.values(monthly).reduce((sum, part) => sum + part), of: monthly });

const { used, historyEvents } = await loggingJob(LOGGING_HOURS);
show("a job that logs for 30 days", { dollarsAnHour: dollarsFor(used) / LOGGING_HOURS - idleHourly, historyEvents });

// The simulator gives code no time, and this is the one part whose work grows with the fleet.
const queue = Array.from({ length: 200 }, () => queuedJob());
const full = Array.from({ length: 1000 }, (_, number) =>
  hostWith(`lab-${number}`, { reservations: { all: room(4, 8) } }),
);
const times = Array.from({ length: 15 }, () => {
  const from = performance.now();
  place(queue, full, 0);
  return performance.now() - from;
});
show("planning 200 jobs on 1,000 full hosts", { medianRealMs: times.sort((a, b) => a - b)[7] });

for (const stored of [0, 100_000]) show(`reads with ${stored} finished jobs`, await readsWith(stored));

for (const [jobs, hosts] of [
  [1000, 100],
  [1000, 1000],
  [10_000, 1000],
]) {
  const { seconds, submitSeconds, refused, perJob, peaks, busiestSecond, violations } = await burst({ jobs, hosts });
  show(`${jobs} jobs on ${hosts} hosts`, {
    seconds,
    submitSeconds,
    refused,
    violations,
    perJob: {
      calls: perJob?.calls,
      readUnits: perJob?.["DynamoDB read units"],
      writeUnits: perJob?.["DynamoDB write units"],
    },
    busiestSecond,
    shareOfLimit: Object.fromEntries(peaks.map(({ measure, peak, limit }) => [measure, peak / limit])),
  });
}
