// `npm run smoke [IMAGE]`: on the stack that `berth use` chose, a job, a kill for memory, and the way back to zero.
// It launches one small instance for a few minutes.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../dist/berth.js", import.meta.url));
const ENDING_MS = 15 * 60_000;
const image = process.argv[2] ?? "public.ecr.aws/docker/library/busybox:stable";

const berth = (...args) =>
  JSON.parse(
    spawnSync(process.execPath, [CLI, "--json", ...args], { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] })
      .stdout,
  );

function fail(message) {
  console.error(`\nThe smoke test failed: ${message}`);
  process.exit(1);
}

if (berth("use").stack === "local") fail("no stack is chosen. Run: npx berth use STACK");
const failed = berth("doctor").find(({ status }) => status === "failed");
if (failed) fail(`${failed.name}: ${failed.message}`);

const folder = mkdtempSync(join(tmpdir(), "berth-smoke-"));
process.on("exit", () => rmSync(folder, { recursive: true }));
const jobs = [
  ["completed", "echo Hello from $(hostname)"],
  ["oom_killed", "tail /dev/zero || exit 1"],
].map(([reason, commands]) => {
  // The tag gets it an instance of its own, which nobody else's job will keep alive.
  const job = {
    name: "smoke",
    image,
    commands,
    resources: { cpu: 0.5, memory: "64MB" },
    idle_duration: 0,
    tags: { purpose: "smoke-test" },
  };
  writeFileSync(join(folder, "job.json"), JSON.stringify(job));
  const { id, error } = berth("run", "--detach", join(folder, "job.json"));
  return id ? { id, reason } : fail(error);
});

const hosts = new Set();
for (const { id, reason } of jobs) {
  const { verdict, attempts, error } = berth("attach", id);
  if (verdict?.reason !== reason)
    fail(error ?? `${id} should have ended as ${reason}, and ended as ${verdict.reason}.`);
  if (!attempts.at(-1).instance)
    fail(`${id} ran on ${attempts.at(-1).host}, which is no instance. Drain your own hosts first.`);
  hosts.add(attempts.at(-1).host);
  console.log(`ok: ${id} ended as ${reason}.`);
}

console.log(`Waiting for ${[...hosts].join(" and ")} to end…`);
const isListed = () => berth("fleet", "ls").some((fleet) => fleet.hosts.some(({ name }) => hosts.has(name)));
for (const deadline = Date.now() + ENDING_MS; isListed(); await sleep(3000)) {
  if (Date.now() > deadline)
    fail("its instance is still there. Unless the fleet's nodes.min keeps it, see: berth fleet ls");
}
console.log("ok: EC2 has confirmed that its instance has ended.");
