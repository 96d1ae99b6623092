// What a deep queue costs: counted in the simulator, and measured for local mode's memory. Run with: npm run bench:queue
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { readsForPlacement, secondsBehind } from "../test/simulation/cost/costs.ts";
import { Berth } from "../test/support/berth.ts";

const show = (measure, figures) => console.log(JSON.stringify({ measure, ...figures }));

const sizes = {
  alike: undefined,
  "each of its own size, from 1 to 8 GB": (place) => 1 + 7 * place,
};
for (const [which, memoryGiBOf] of Object.entries(sizes)) {
  const [short, long] = [await readsForPlacement(100, memoryGiBOf), await readsForPlacement(100_000, memoryGiBOf)];
  show(`reads for a placement, with 100 and 100,000 queued jobs, ${which}`, {
    short,
    long,
    ratio: long.units / short.units,
  });
}

const [alone, behind] = [await secondsBehind(0), await secondsBehind(10_000)];
show("seconds for six jobs on an idle fleet, alone and behind 10,000", { alone, behind, ratio: behind / alone });

const berth = await new Berth().start();
const [{ hosts }] = await berth.json("fleet", "ls");
const job = { commands: "sleep 600", resources: { cpu: hosts[0].capacity.cpus } };
const began = performance.now();
const [running] = await pLimit(8).map(Array(10_001).fill(job), (one) => berth.submit(one));
const seconds = Math.round((performance.now() - began) / 1000);
// V8 gives memory back only after some idle time.
await sleep(60_000);
const status = readFileSync(`/proc/${berth.endpoint.pid}/status`, "utf8");
const megabytes = (field) => Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 0.001024);
show("local mode with 10,000 queued", {
  secondsToSubmit: seconds,
  residentMB: megabytes("VmRSS"),
  peakMB: megabytes("VmHWM"),
});

// Drained first, so that no queued job takes the room of the one that is stopped.
await berth.cli("fleet", "drain", "local");
await berth.cli("stop", running);
await berth.stop();
