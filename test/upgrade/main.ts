// npm run test:upgrade: the release of format 1 against this one, both really running. It needs git's history.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Berth, CLI } from "../support/berth.ts";
import { checkHome, fillHome, WITH_KEY } from "./old-home.ts";
import { buildOldRelease } from "./old-release.ts";
import { runAcrossRollbacks } from "./rollback.ts";
import { deployOver, oldServicesIn } from "./side-by-side.ts";

const SEEDS = 40;

const release = buildOldRelease();
const oldCli = join(release, "dist/berth.js");

const berth = await Object.assign(new Berth(), { entry: oldCli }).start();
const goAhead = join(berth.folder, "go-ahead");
const before = await fillHome(berth, goAhead);
// The new release has been installed, and the old control plane is still running.
berth.entry = CLI;
const removal = await berth.cli("rm", before.keyed.id);
assert.deepEqual([removal.code, removal.stdout], [2, ""]);
assert.match(removal.stderr, /berth local stop/);
for (const command of [["ps", "--all"], ["status", before.keyed.id], ["fleet", "ls"], ["secret", "ls"], ["offers"]])
  assert.equal(
    (await berth.cli(...command)).code,
    0,
    `berth ${command.join(" ")} fails against the old control plane.`,
  );
assert.match((await berth.cli("run", berth.file({ array: 2, commands: "true" }))).stderr, /runs Berth 0\.1\.0/);
assert.match((await berth.cli("doctor")).stdout, /^warning +Release .*runs Berth 0\.1\.0/m);
await berth.stop();
await berth.start();
assert.equal((await berth.job(before.running)).state, "running");
assert.doesNotMatch((await berth.cli("doctor")).stdout, /runs Berth/);
writeFileSync(goAhead, "");
// From here on the commands are the old CLI's, and the control plane is the new one.
berth.entry = oldCli;
await checkHome(berth, before);
assert.equal((await (await berth.request("/v1/jobs", WITH_KEY)).json()).id, before.keyed.id);
assert.equal((await berth.run({ commands: "echo hello", fleets: ["local"] })).stdout, "hello\n");
await berth.stop();
console.log("A job ran across an upgrade of local mode, and the old CLI works against the new API.");

console.log(`${await runAcrossRollbacks(oldCli)} jobs ran across rollbacks, and each ended with its true verdict.`);

const servicesFrom = await oldServicesIn(release);
const totals = { seeds: SEEDS, jobs: 0, inFormat2: 0, removedBesideOld: 0, violations: 0 };
for (let seed = 1; seed <= SEEDS; seed++) {
  const { audit, jobs } = await deployOver(servicesFrom, seed);
  // The old release is slower at some things than the audit now allows, such as a retry after a short pause.
  const harms = audit.violations.filter(({ kind }) => kind !== "late");
  for (const { kind, what } of harms) console.log(`seed ${seed}: ${kind}: ${what}`);
  totals.jobs += jobs.length;
  totals.inFormat2 += jobs.filter(({ record }) => record?.format === 2).length;
  totals.removedBesideOld += jobs.filter((job) => job.isRemovedBesideOld).length;
  totals.violations += harms.length;
}
console.log(JSON.stringify(totals));
assert.equal(totals.violations, 0);
assert.notEqual(totals.inFormat2, 0);
assert.notEqual(totals.removedBesideOld, 0);
