// Arrays in local mode, against a Slurm array and against xargs. Run with: npm run bench:arrays [-- size tasks containers]
import { execFile, spawnSync } from "node:child_process";
import { promisify } from "node:util";
import { Berth } from "../test/support/berth.ts";
import { Engine } from "../test/support/engine.ts";
import { Registry } from "../test/support/registry.ts";
import { compare } from "./compare.ts";
import { requireBed } from "./places.ts";
import { Slurm } from "./slurm.ts";

const AT_ONCE = 8;

requireBed();
const [engine, registry] = await Promise.all([Engine.start({ megabytes: 4000, inodes: 200_000 }), Registry.start()]);
const image = registry.add("busybox");
const berth = await new Berth(engine.env).start();
const shell = (line) => promisify(execFile)("sh", ["-c", line], { env: berth.env });

async function cli(...args) {
  const { code, stderr } = await berth.cli(...args);
  if (code !== 0) throw new Error(stderr);
}
const runArray = (count, ...flags) =>
  cli("run", "--array", count, "--concurrency", AT_ONCE, "--cpu", "0.02", "--memory", "32MB", ...flags, "--", "true");

const parts = {
  async size() {
    const times = {};
    const timed = async (command, count, ...args) => {
      const from = performance.now();
      await cli(command, ...args);
      times[command] ??= {};
      times[command][count] = [...(times[command][count] ?? []), Math.round(performance.now() - from)];
    };
    const rounds = 7;
    for (let round = 0; round < rounds; round++) {
      for (const count of [10, 1_000_000]) {
        await timed("run", count, "--detach", "--name", "sized", "--array", count, "--", "sleep 600");
        await berth.when("sized", ({ state }) => state === "running");
        await berth.when("sized:0", ({ state }) => state === "running");
        await timed("ps", count);
        for (const command of ["status", "stop"]) await timed(command, count, "sized");
      }
    }
    const median = (_, value) => (Array.isArray(value) ? value.sort((a, b) => a - b)[rounds >> 1] : value);
    console.log(JSON.stringify({ measure: "commands, by the array's size", rounds, medianMs: times }, median));
  },

  async tasks() {
    if (spawnSync("slurmctld", ["-V"]).error)
      throw new Error("Install Slurm: apt-get install slurmctld slurmd slurm-client");
    const slurm = await Slurm.start(AT_ONCE);
    await compare("200 plain tasks, 8 at a time", 3, 1000, [
      ["berth", () => runArray(200)],
      ["slurm", () => slurm.runArray(200)],
    ]);
    await slurm.stop();
  },

  async containers() {
    await shell(`docker pull ${image}`);
    await compare("60 containers, 8 at a time", 5, 1000, [
      ["berth", () => runArray(60, "--image", image)],
      ["xargs", () => shell(`seq 60 | xargs -P ${AT_ONCE} -n 1 docker run --rm -m 32m ${image} true`)],
    ]);
  },
};
for (const part of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await parts[part]();

await berth.stop();
registry.stop();
await engine.stop();
