// `npm run smoke`: runs a few short jobs on the stack that `berth use` chose, waits for their instances to end, and
// prints a report that can be sent to Berth's maintainers. It launches two or more small instances for a few minutes.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { targetClient } from "../dist/client.js";

const USAGE = "Usage: npm run smoke -- [IMAGE] [--role NAME] [--aws-cli-image IMAGE]";
/** Enough for a boot that fails, another that does not, and a pull of the default image. */
const JOBS_MINUTES = 25;
const ENDING_MINUTES = 15;
const POLL_MS = 2000;

const { image, role, awsCliImage } = readArguments();
const client = targetClient();
const results = [];
const record = (status, name, detail) => results.push({ status, name, detail });

const CASES = [
  { name: "A job", job: { image, commands: "echo Hello from $(hostname)" } },
  {
    name: "A kill for memory",
    job: { image, commands: "tail /dev/zero || exit 1", resources: { cpu: 0.25, memory: "64MB" } },
    reason: "oom_killed",
  },
  { name: "The default image", job: { commands: 'test "$(pwd)" = /work' } },
  { name: "Spot", job: { image, commands: "true", spot_policy: "spot" } },
  {
    name: "A job's role",
    // Berth names the session, so this fails with any credentials but those that Berth gave the job.
    job: { image: awsCliImage, role, commands: "aws sts get-caller-identity | grep -q /berth-" },
    skip: role ? undefined : "Name one of the stack's jobRoles with --role.",
  },
];

function readArguments() {
  try {
    const options = { role: { type: "string" }, "aws-cli-image": { type: "string" } };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (positionals.length > 1) throw new Error("It takes one image at most.");
    return {
      image: positionals[0] ?? "public.ecr.aws/docker/library/busybox:stable",
      role: values.role,
      awsCliImage: values["aws-cli-image"] ?? "public.ecr.aws/aws-cli/aws-cli:latest",
    };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

/** Gives the first answer of `look` that is not false or null, or else nothing after `minutes`. */
async function waitFor(minutes, look) {
  for (const deadline = Date.now() + minutes * 60_000; Date.now() < deadline; await sleep(POLL_MS)) {
    const found = await look();
    if (found) return found;
  }
}

/** Runs one case, and gives its result and the hosts that it used. */
async function runCase({ name, job, reason = "completed", skip }) {
  if (skip) return { status: "skipped", name, detail: skip };
  // The tag gets these jobs instances of their own, which nobody else's job will keep alive.
  const common = { name: "smoke", idle_duration: 0, tags: { purpose: "smoke-test" } };
  const { id } = await client.submit({ ...common, resources: { cpu: 0.25, memory: "512MB" }, ...job });
  console.error(`${name}: the job is ${id}.`);
  await waitFor(JOBS_MINUTES, async () => (await client.job(id)).verdict);
  const { verdict, attempts, waiting, state, submittedAt, finishedAt } = await client.job(id);
  const hosts = attempts.filter(({ instance }) => instance).map(({ host }) => host);
  const result = (status, detail) => ({ status, name, detail, hosts });

  if (!verdict) {
    await client.stop(id);
    return result("failed", `It was still ${state} after ${JOBS_MINUTES} minutes. ${waiting?.message ?? ""}`);
  }
  if (job.spot_policy && verdict.reason === "unschedulable") return result("skipped", verdict.message);
  if (verdict.reason !== reason)
    return result("failed", `It ended as ${verdict.reason}, not ${reason}. ${verdict.message} ${verdict.hint ?? ""}`);
  const { instance } = attempts.at(-1);
  if (!instance) return result("failed", "It ran on a host that is not an instance. Drain your own hosts first.");
  const seconds = Math.round((Date.parse(finishedAt) - Date.parse(submittedAt)) / 1000);
  return result("ok", `It ended as ${reason} after ${seconds} s, on ${instance.market} ${instance.type}.`);
}

async function runAll() {
  const { checks } = await client.doctor();
  const troubles = checks.filter(({ status }) => status !== "ok");
  for (const { status, name, message } of troubles) record(status, `Doctor: ${name}`, message);
  if (troubles.length === 0) record("ok", "Doctor", `All ${checks.length} checks pass.`);
  if (troubles.some(({ status }) => status === "failed")) return;

  const ran = await Promise.all(
    CASES.map((one) => runCase(one).catch((error) => ({ status: "failed", name: one.name, detail: error.message }))),
  );
  results.push(...ran);
  // Every disk of a stack that has a key is encrypted with it, so the spot job has tried the key too.
  const spot = ran.find(({ name }) => name === "Spot");
  if (!checks.some(({ name }) => name === "KMS key for spot"))
    record("skipped", "Spot with a KMS key", "The stack has no kmsKey.");
  else if (spot.status === "ok") record("ok", "Spot with a KMS key", "The spot instance's disk had the stack's key.");
  else record("skipped", "Spot with a KMS key", "It needs a spot job that runs.");

  const used = new Set(ran.flatMap(({ hosts = [] }) => hosts));
  if (used.size === 0) return;
  console.error(`Waiting for ${[...used].join(", ")} to end…`);
  const isGone = async () => !(await client.fleets()).some(({ hosts }) => hosts.some(({ name }) => used.has(name)));
  if (await waitFor(ENDING_MINUTES, isGone)) record("ok", "Back to zero", "EC2 says that each instance has ended.");
  else record("failed", "Back to zero", "An instance is still there. Unless nodes.min keeps it, see: berth fleet ls");
}

const fromHere = (path) => fileURLToPath(new URL(path, import.meta.url));
const chosen = spawnSync(process.execPath, [fromHere("../dist/berth.js"), "--json", "use"], { encoding: "utf8" });
const { region, error } = JSON.parse(chosen.stdout);
if (!region) {
  console.error(error ?? "The smoke test needs a stack. Choose one with: npx berth use STACK");
  process.exit(1);
}

await runAll().catch((error) => record("failed", "The control plane", error.message));

const { version } = JSON.parse(readFileSync(fromHere("../package.json"), "utf8"));
const hasFailed = results.some(({ status }) => status === "failed");
const report = [
  `The smoke test of Berth ${version} ${hasFailed ? "failed" : "passed"} in ${region}, with Node ${process.versions.node}.`,
  ...results.map(({ status, name, detail }) => `${status.padEnd(8)} ${name.padEnd(28)} ${detail.trim()}`),
];
// AWS's own messages may name the account.
console.log(report.join("\n").replace(/\b\d{12}\b/g, "ACCOUNT"));
process.exitCode = hasFailed ? 1 : 0;
