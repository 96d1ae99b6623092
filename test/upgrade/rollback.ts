// Real jobs that pass between the real shims of two releases. During a deploy, each release's functions put their own shim on a
// host, and a rollback leaves the old one there. Local mode stands in for the stack, since it replaces shims in the same way.
import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Engine } from "../support/engine.ts";
import { FleetUser } from "../support/fleet-bed.ts";
import { Registry } from "../support/registry.ts";
import { scratchFolder, until } from "../support/scratch.ts";
import { makeKey, SshHost } from "../support/ssh-host.ts";

const resources = { cpu: 0.05, memory: "64MB", shm_size: "8MB" };
const WAIT = ["echo before", "until test -e go-ahead; do sleep 0.1; done", "echo after"];
const WITH_SECRET = { TOKEN: "${{ secrets.token }}" };

/** Each job waits while the releases change, and then ends in its own way. */
const RUNNING_JOBS = [
  { reason: "completed", commands: [...WAIT, "cp input out"], files: ["input"], outputs: ["out"] },
  { reason: "completed", commands: [...WAIT, 'test "$TOKEN" = "a secret"'], env: WITH_SECRET },
  { reason: "exit_nonzero", commands: [...WAIT, "exit 7"] },
  { reason: "oom_killed", commands: [...WAIT, "exec tail /dev/zero"] },
  { reason: "shm_full", commands: [...WAIT, "cat /dev/zero > /dev/shm/all"] },
  { reason: "stopped", commands: [...WAIT, "sleep 600"] },
];
const STARTING_JOBS = 12;

/** This release as it runs during a deploy that is not over, so that it goes on writing format 1. Gives its CLI. */
function releaseInMidDeploy() {
  const folder = scratchFolder("new-release");
  cpSync("dist", join(folder, "dist"), { recursive: true });
  cpSync("package.json", join(folder, "package.json"));
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const name = readdirSync("dist").find((file) => file.startsWith("control-plane-"));
  const pieces = readFileSync(join("dist", name), "utf8").split('{state:"sole"}');
  assert.equal(pieces.length, 2, "The control plane's bundle should say once that no deploy is under way.");
  writeFileSync(join(folder, "dist", name), pieces.join('{state:"unfinished"}'));
  return join(folder, "dist/berth.js");
}

/** Gives how many jobs have run across a change of release. */
export async function runAcrossRollbacks(oldCli) {
  const newCli = releaseInMidDeploy();
  const [engine, registry] = await Promise.all([Engine.start(), Registry.start()]);
  const [image, key] = [registry.add("busybox"), makeKey()];
  const host = await SshHost.start({ keys: [key], engine });
  const berth = await Object.assign(new FleetUser(engine.env), { entry: oldCli, key }).start();
  await berth.request("/v1/secrets/token", { method: "PUT", body: JSON.stringify({ value: "a secret" }) });
  assert.equal((await berth.apply([host])).code, 0);
  berth.file("an input\n", "input");

  const shimIn = (folder) => readFileSync(join(folder, "shim.cjs"), "utf8").trimEnd();
  const enrolments = () => readFileSync(join(berth.home, "local.log"), "utf8").split('"host enrolled"').length;
  async function changeTo(entry) {
    if (entry === berth.entry) return;
    await berth.stop();
    const before = enrolments();
    await Object.assign(berth, { entry }).start();
    // A control plane that stopped in the middle of an enrolment would keep the next from enrolling the host for some minutes.
    await until(() => enrolments() > before, "the SSH host is enrolled again");
    assert.ok(shimIn(host.shimFolder) === shimIn(dirname(entry)), "The SSH host should have this release's shim.");
  }

  let jobs = 0;
  for (const place of [{ fleets: ["local"] }, { fleets: ["local"], image }, { fleets: ["lab"], image }]) {
    // A rollback of jobs that the new release started, the same for older jobs, and a second deploy after a rollback.
    for (const [first, ...later] of [
      [newCli, oldCli],
      [oldCli, newCli, oldCli],
      [newCli, oldCli, newCli],
    ]) {
      await changeTo(first);
      const running = await startRunningJobs(berth, place);
      const starting = await submitShortJobs(berth, place);
      for (const entry of later) await changeTo(entry);
      for (const job of running) await checkRunningJob(berth, job);
      for (const id of starting) await checkShortJob(berth, id);
      await until(async () => (await engine.containers()).length === 0, "no container is left");
      jobs += running.length + starting.length;
    }
  }
  await berth.stop();
  await host.halt();
  registry.stop();
  await engine.stop();
  return jobs;
}

function startRunningJobs(berth, place) {
  // A job with no image has no /dev/shm of its own, and the old shim cannot see into one without root.
  const isShmVisible = place.image && place.fleets.includes("local");
  const jobs = RUNNING_JOBS.filter(({ reason }) => isShmVisible || reason !== "shm_full");
  return Promise.all(
    jobs.map(async ({ reason, ...job }) => {
      const { id } = await berth.json("run", "-d", berth.file({ ...place, ...job, resources }));
      await berth.printed(id, "before");
      return { id, reason, outputs: job.outputs };
    }),
  );
}

async function checkRunningJob(berth, { id, reason, outputs }) {
  await berth.cli("exec", id, "--", "touch", "go-ahead");
  await berth.printed(id, "after");
  if (reason === "stopped") await berth.cli("stop", id);
  const { verdict, attempts } = await berth.final(id);
  assert.deepEqual([verdict.reason, attempts.length, await berth.stdout(id)], [reason, 1, "before\nafter\n"]);
  if (!outputs) return;
  await berth.cli("outputs", id, id);
  assert.equal(readFileSync(join(berth.folder, id, "out"), "utf8"), "an input\n");
}

/** The release changes straight after this, so it finds these jobs at various steps of their starts. */
function submitShortJobs(berth, place) {
  const submit = (_, index) =>
    berth.submit({ ...place, resources, commands: ["echo once", "exit 7"], env: index % 2 ? WITH_SECRET : {} });
  return Promise.all(Array.from({ length: STARTING_JOBS }, submit));
}

/** An attempt that was cut short before its command started is followed by another. */
async function checkShortJob(berth, id) {
  const { verdict, attempts } = await berth.final(id);
  const runs = attempts.filter((attempt) => attempt.verdict.phase === "run").length;
  const outcome = [verdict.reason, verdict.exitCode, runs, await berth.stdout(id)];
  const story = `${id} ended as ${JSON.stringify(outcome)} in ${berth.home}: ${JSON.stringify(attempts, null, 2)}`;
  assert.deepEqual(outcome, ["exit_nonzero", 7, 1, "once\n"], story);
}
