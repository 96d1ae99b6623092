// Are kills for memory named, and are jobs that merely exit 137 left alone? Run with: npm run bench:oom
import { setTimeout as sleep } from "node:timers/promises";
import { Berth } from "../test/support/berth.ts";
import { Engine } from "../test/support/engine.ts";
import { Registry } from "../test/support/registry.ts";
import { requireBed } from "./places.ts";

const JOBS = 250;
/** The second load has kills within milliseconds of the start, on a host that is too busy to notice them quickly. */
const LOADS = [
  { atOnce: 6, memory: "32MB" },
  { atOnce: 50, memory: "8MB" },
];

requireBed();

const [engine, registry] = await Promise.all([Engine.start(), Registry.start()]);
const image = registry.add("busybox");
const { NCPU } = JSON.parse(await engine.api("/info"));

/** With `cgroupRoot` out of reach, the shim has only what a user in the docker group has. */
async function measure(shim, cgroupRoot, { atOnce, memory }) {
  const berth = await new Berth({ ...engine.env, BERTH_CGROUP_ROOT: cgroupRoot }).start();
  const resources = { cpu: Math.floor((NCPU / atOnce) * 1000) / 1000, memory };
  const result = { shim, atOnce, memory, kills: 0, named: 0, plain137: 0, falseAlarms: 0, missedByEngine: 0 };
  const jobs = [];
  for (let index = 0; index < JOBS; index++) {
    const isKill = index % 5 !== 0;
    jobs.push({
      isKill,
      id: await berth.submit({ image, resources, commands: isKill ? "exec tail /dev/zero" : "exit 137" }),
    });
  }
  for (const { isKill, id } of jobs) {
    while (!(await berth.job(id)).verdict) await sleep(500);
    const { reason, message, evidence } = (await berth.job(id)).verdict;
    if (isKill !== (reason === "oom_killed")) console.error(`${id} ended as ${reason}: ${message}`);
    result[isKill ? "kills" : "plain137"]++;
    if (isKill && reason === "oom_killed" && !evidence.belowLimit) result.named++;
    if (isKill && !evidence.sources?.some((source) => source.startsWith("engine"))) result.missedByEngine++;
    if (!isKill && reason !== "exit_nonzero") result.falseAlarms++;
  }
  await berth.stop();
  console.log(JSON.stringify(result));
  if (result.named < result.kills || result.falseAlarms > 0) process.exitCode = 1;
}

for (const load of LOADS) {
  await measure("with its own cgroups", engine.cgroup, load);
  await measure("without", "/no/such/cgroup", load);
}
registry.stop();
await engine.stop();
