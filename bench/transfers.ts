// A gigabyte in as a file, out as an output, and out as a log: how long it takes, and how much each process grows.
// Run with: npm run bench:transfers
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inEachPlace } from "./places.ts";

const MiB = 2 ** 20;
const MOST_GROWTH_MB = 100;

const peakOf = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) * 1024;

/** Runs the CLI. Gives the hash of its stdout, and its peak of resident memory. */
async function cli(berth, ...args) {
  const child = spawn(process.execPath, [berth.entry, ...args], { env: berth.env, cwd: berth.folder });
  const [hash, result] = [createHash("sha256"), { peak: 0, stderr: "" }];
  child.stdout.on("data", (bytes) => hash.update(bytes));
  child.stderr.on("data", (bytes) => (result.stderr += bytes));
  const watch = setInterval(() => (result.peak = Math.max(result.peak, peakOf(child.pid))), 10);
  const [code] = await once(
    child.on("exit", () => clearInterval(watch)),
    "close",
  );
  if (code !== 0) throw new Error(result.stderr);
  return { ...result, sha256: hash.digest("hex") };
}

const sha256sum = (file) => execFileSync("sha256sum", [file], { encoding: "utf8" }).slice(0, 64);

await inEachPlace({ megabytes: 8000 }, async ({ place, berth, image, shimPid }) => {
  const job = (rest) => berth.file({ image, name: "bench", resources: { memory: "256MB" }, files: ["data"], ...rest });
  async function round(bytes) {
    execFileSync("sh", ["-c", `head -c ${bytes} /dev/urandom > data`], { cwd: berth.folder });
    const wanted = sha256sum(join(berth.folder, "data"));
    const began = Date.now();
    const sent = await cli(berth, "run", job({ outputs: ["copy"], commands: "mv data copy" }));
    const fetched = await cli(berth, "outputs", "bench", "back");
    const between = Date.now();
    const logged = await cli(berth, "run", job({ commands: "cat data" }));
    const seconds = { fileAndOutput: (between - began) / 1000, fileAndLog: (Date.now() - between) / 1000 };
    const isExact = sha256sum(join(berth.folder, "back/copy")) === wanted && logged.sha256 === wanted;
    if (!isExact) console.error(sent.stderr, logged.stderr);
    const peaks = {
      run: sent.peak,
      outputs: fetched.peak,
      log: logged.peak,
      controlPlane: peakOf(berth.endpoint.pid),
      shim: peakOf(shimPid),
    };
    return { seconds, isExact, peaks };
  }

  // Growth is the peak with a gigabyte, less the peak of the same commands with a kilobyte.
  const [tiny, { seconds, isExact, peaks }] = [await round(1024), await round(1024 * MiB)];
  const grewMB = Object.fromEntries(
    Object.entries(peaks).map(([name, peak]) => [name, Math.round((peak - tiny.peaks[name]) / 1e6)]),
  );
  console.log(JSON.stringify({ place, isExact, seconds, grewMB }));
  if (!isExact || Math.max(...Object.values(grewMB)) >= MOST_GROWTH_MB) process.exitCode = 1;
  for (const name of ["data", "back"]) rmSync(join(berth.folder, name), { recursive: true });
});
