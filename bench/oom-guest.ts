// The question of bench/oom.ts, on a host with systemd and cgroup v2, for a user with no root.
// Run with: BERTH_GUEST=FOLDER npm run bench:oom-guest, where test/support/guest/build.sh has built FOLDER.
import { noGuest } from "../test/support/guest/guest.ts";
import { FAST_KILL, GuestHost } from "../test/support/guest/guest-host.ts";
import { requireBed } from "./places.ts";

const ROUNDS = 25;
const AT_ONCE = 3;
const commands = { main: `exec ${FAST_KILL}`, child: `${FAST_KILL}; true`, plain137: "exit 137" };
/** The kinds are mixed, so that each `exit 137` runs in a slice that has counted kills. */
const ROUND = ["main", "child", "main", "child", "plain137", "main", "child", "main", "child"];

requireBed();
if (noGuest) throw new Error(`This benchmark ${noGuest}.`);

const host = await new GuestHost().start();
const queue = Array.from({ length: ROUNDS }, () => ROUND).flat();
const results = Object.fromEntries(
  Object.keys(commands).map((kind) => [
    kind,
    { jobs: 0, oomKilled: 0, withPeak: 0, blamedOnHost: 0, missedByEngine: 0 },
  ]),
);

async function runQueue() {
  for (let kind = queue.shift(); kind; kind = queue.shift()) {
    const { reason, evidence } = (await host.run({ commands: commands[kind], resources: { memory: "32MB" } })).verdict;
    const result = results[kind];
    result.jobs++;
    console.error(`${kind}: ${reason}, ${queue.length} to go`);
    if (reason !== "oom_killed") continue;
    result.oomKilled++;
    if (evidence.peakBytes) result.withPeak++;
    if (evidence.belowLimit) result.blamedOnHost++;
    if (!evidence.sources.some((source) => source.startsWith("engine_"))) result.missedByEngine++;
  }
}

await Promise.all(Array.from({ length: AT_ONCE }, runQueue));
console.log(JSON.stringify({ ...results, slices: (await host.parentCgroups()).length }));
await host.stop();

const { main, child, plain137 } = results;
if (main.withPeak < main.jobs || child.withPeak < child.jobs || plain137.oomKilled > 0) process.exitCode = 1;
if (main.blamedOnHost + child.blamedOnHost > 0) process.exitCode = 1;
