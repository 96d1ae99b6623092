// Has the old release write the files in format-1/ again. Run with:
//
//   node scripts/in-test-bed.js tsx test/upgrade/make-fixture.ts
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Berth } from "../support/berth.ts";
import { until } from "../support/scratch.ts";
import { fillHome } from "./old-home.ts";
import { buildOldRelease } from "./old-release.ts";

const berth = await Object.assign(new Berth(), { entry: join(buildOldRelease(), "dist/berth.js") }).start();
const goAhead = join(berth.folder, "go-ahead");
const before = await fillHome(berth, goAhead);
const { shimPid } = berth;
// Stopping local mode would end its shim too.
process.kill(berth.endpoint.pid, "SIGKILL");

// The job ends with no control plane to hear of it, so only the shim's folder has its result.
writeFileSync(goAhead, "");
const state = () => JSON.parse(readFileSync(join(berth.home, `shim/attempts/${before.running}-1/state.json`), "utf8"));
await until(() => state().step === "ended");
process.kill(shimPid, "SIGKILL");

const kept = ["database", "logs", "blobs", "secrets", "shim/attempts"];
const anonymous = ["--owner=0", "--group=0", "--numeric-owner"];
execFileSync("tar", ["-czf", "test/upgrade/format-1/home.tar.gz", "-C", berth.home, ...anonymous, ...kept]);
writeFileSync("test/upgrade/format-1/before.json", `${JSON.stringify(before, null, 2)}\n`);
