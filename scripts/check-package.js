// `npm run test:package`: installs Berth in empty folders, from `npm pack` and from git, and uses each as a user would.
// It needs the npm registry, so it runs outside the test bed. The git install is of the last commit.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { offlineEnv } from "./offline-env.js";

const APP = `import { App, Duration, Stack } from "aws-cdk-lib";
import { Berth } from "berth";
import type { JobView } from "berth/client";

const app = new App({ outdir: "out" });
const state: JobView["state"] = "queued";
new Berth(new Stack(app, "Jobs"), "Berth", { maxInstances: 3, retention: Duration.days(30), fleets: [{ name: state, nodes: "0..3" }] });
app.synth();
`;

const CLIENT = `const { targetClient, follow } = require("berth/client");
const client = targetClient();
client.submit({ commands: "exit 3" }).then((job) => follow(client, job, {})).then((job) => console.log(job.verdict.exitCode));
`;

const scratch = mkdtempSync(join(tmpdir(), "berth-package-"));
const env = {
  ...process.env,
  ...offlineEnv,
  NO_COLOR: "1",
  BERTH_HOME: join(scratch, "home"),
  DOCKER_HOST: `unix://${scratch}/no-engine.sock`,
};
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
const tool = (name) => resolve("node_modules/.bin", name);

async function fetchPage(cwd) {
  const ui = spawn("node_modules/.bin/berth", ["ui", "--no-open"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  try {
    const [url] = await once(ui.stdout, "data");
    return await (await fetch(String(url))).text();
  } finally {
    ui.kill();
  }
}

try {
  const tarball = join(scratch, run(".", "npm", "pack", "--silent", "--pack-destination", scratch).trim());
  for (const [index, source] of [tarball, `git+file://${resolve(".")}`].entries()) {
    const folder = join(scratch, String(index));
    mkdirSync(folder);
    writeFileSync(join(folder, "package.json"), "{}");
    writeFileSync(join(folder, "app.mts"), APP);
    run(folder, "npm", "install", "--no-audit", "--no-fund", "--loglevel=error", "--prefer-offline", source);
    try {
      assert.equal(run(folder, "npx", "berth", "run", "--", "echo", "hi"), "hi\n");
      assert.equal(run(folder, process.execPath, "-e", CLIENT), "3\n");
      assert.match(await fetchPage(folder), /<title>Berth/);
    } finally {
      run(folder, "npx", "berth", "local", "stop");
    }
    run(folder, tool("tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", "app.mts");
    run(folder, process.execPath, "app.mjs");
    assert.match(readFileSync(join(folder, "out/Jobs.template.json"), "utf8"), /AWS::StepFunctions::StateMachine/);
    console.log(`Installed from ${source}, it runs a job, serves the page and synthesizes a stack.`);
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
