// Local mode against Nomad and bare Docker, in turn, on one engine with a cached image. Run with: npm run bench
import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Berth } from "../test/support/berth.ts";
import { Engine } from "../test/support/engine.ts";
import { Registry } from "../test/support/registry.ts";
import { compare } from "./compare.ts";
import { Nomad } from "./nomad.ts";
import { requireBed } from "./places.ts";

const NOMAD = process.env.BERTH_NOMAD ?? "/opt/berth-nomad/bin/nomad";
const IDLE_SECONDS = 20;

requireBed();
if (!existsSync(NOMAD)) {
  console.error("Set BERTH_NOMAD, or run: micromamba create -y -p /opt/berth-nomad -c conda-forge nomad=1.11");
  process.exit(1);
}

const [engine, registry] = await Promise.all([Engine.start({ megabytes: 4000, inodes: 200_000 }), Registry.start()]);
const image = registry.add("busybox");
const run = (program, ...args) => promisify(execFile)(program, args, { env: berth.env });
const [berth, nomad] = await Promise.all([new Berth(engine.env).start(), Nomad.start(NOMAD, engine)]);
await run("docker", "pull", image);

/** Both schedulers are asked in the same way: about one job at a time, every 20 ms. */
const through = (submit, hasEnded) => async (count) => {
  for (const id of await Promise.all(Array.from({ length: count }, submit)))
    while (!(await hasEnded(id))) await sleep(20);
};
const runners = {
  berth: through(
    () => berth.submit({ image, commands: "true", resources: { cpu: 0.02, memory: "32MB" } }),
    async (id) => {
      const { verdict } = await berth.job(id);
      if (verdict && verdict.reason !== "completed") throw new Error(verdict.message);
      return verdict;
    },
  ),
  nomad: through(
    () => nomad.submit(image),
    (id) => nomad.hasEnded(id),
  ),
  docker: (count) =>
    Promise.all(Array.from({ length: count }, () => run("docker", "run", "--rm", "-m", "32m", image, "true"))),
};

const each = (count) => Object.entries(runners).map(([name, runner]) => [name, () => runner(count)]);
await compare("one job", 15, 400, each(1));
await compare("berth ps", 15, 0, [
  ["berth", () => run(process.execPath, berth.entry, "ps")],
  ["node", () => run(process.execPath, "-e", "0")],
]);

const ticksOf = (pid) => {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return Number(fields[11]) + Number(fields[12]);
};
const before = ticksOf(berth.shimPid);
await sleep(IDLE_SECONDS * 1000);
const seconds = (ticksOf(berth.shimPid) - before) / Number(execFileSync("getconf", ["CLK_TCK"]));
const [, kibibytes] = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${berth.shimPid}/status`, "utf8"));
console.log(
  JSON.stringify({
    measure: "idle shim",
    residentMB: Math.round(kibibytes * 0.001024),
    percentOfCore: (100 * seconds) / IDLE_SECONDS,
  }),
);

await compare("burst of 50", 7, 4000, each(50));

await Promise.all([berth.stop(), nomad.stop()]);
registry.stop();
await engine.stop();
