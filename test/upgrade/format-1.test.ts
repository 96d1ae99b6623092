// A home that the release of format 1 really wrote: see make-fixture.ts.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ClassicLevel } from "classic-level";
import { expect, it, onTestFinished } from "vitest";
import { storesIn } from "../../adapters/store/stores.ts";
import { createApi } from "../../control/api/api.ts";
import { systemClock } from "../../core/clock.ts";
import { DAY } from "../../core/units.ts";
import { openDatabase } from "../../local/database.ts";
import { indexPrefix } from "../../local/level-items.ts";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";
import { checkHome, WITH_KEY, withTeam } from "./old-home.ts";

const before = JSON.parse(readFileSync("test/upgrade/format-1/before.json", "utf8"));

const REPAIR = "checking the indexes";
const localLog = (berth) => readFileSync(join(berth.home, "local.log"), "utf8");

function userWithOldHome() {
  const berth = new Berth();
  mkdirSync(berth.home, { mode: 0o700 });
  execFileSync("tar", ["-xzf", "test/upgrade/format-1/home.tar.gz", "-C", berth.home]);
  onTestFinished(() => berth.stop());
  return berth;
}

it("opens whole, gives a job that ended meanwhile its true verdict, and runs the queued ones", async () => {
  const berth = await userWithOldHome().start();
  await checkHome(berth, before);
  expect(localLog(berth)).toContain("jobs are now stored in format 2");
  expect(await berth.json("local", "retention")).toEqual({ retentionSeconds: null });
});

it.each(["crash", "stop"])("runs the queued jobs that a %s of the old release dropped from the index", async (end) => {
  const berth = userWithOldHome();
  const database = new ClassicLevel(join(berth.home, "database"));
  const lanes = indexPrefix("berth", "byLane");
  const entries = await database.iterator({ gte: lanes, lt: `${lanes}\xff` }).all();
  const dropped = entries.filter(([, entry]) => before.queued.some((id) => entry.includes(id)));
  expect(dropped).toHaveLength(before.queued.length);
  for (const [key] of dropped) await database.del(key);
  await database.close();
  const { pid } = spawnSync("true");
  const endpoint = { format: 1, url: "http://127.0.0.1:1", token: "old", pid, onDemand: true };
  if (end === "crash") berth.file(endpoint, "home/local.json");

  await checkHome(await berth.start(), before);
  expect(localLog(berth)).toContain(REPAIR);
});

it("does not read the whole table after a crash of its own", async () => {
  const berth = await userWithOldHome().start();
  await until(() => localLog(berth).includes("jobs are now stored in format 2"));
  const [{ pid }, logBefore] = [berth.endpoint, localLog(berth)];
  process.kill(pid, "SIGKILL");

  await checkHome(await berth.start(), before);
  expect(berth.endpoint.pid).not.toBe(pid);
  expect(localLog(berth).slice(logBefore.length)).not.toContain(REPAIR);
});

it("still knows the job that an idempotency key made", async () => {
  // A key expires after a week, so the clock stands at the sixth day after the fixture was written.
  const clock = { ...systemClock, now: () => Date.parse(before.keyed.submittedAt) + 6 * DAY };
  // A key is its owner's, and local mode would take the owner to be whoever runs this test.
  const stores = storesIn(await openDatabase(join(userWithOldHome().home, "database"), clock));
  const services = { ...stores, clock, log: { info() {} }, queues: { dispatch: async () => {} } };
  const answer = await createApi(services, () => ({ name: before.keyed.owner })).request("/v1/jobs", WITH_KEY);
  expect([answer.status, await answer.json()]).toEqual([200, withTeam(before.keyed)]);
});
