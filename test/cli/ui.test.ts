import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { serveUi } from "../support/browser.ts";
import { until } from "../support/scratch.ts";

const berth = new Berth();
let ui;
beforeAll(async () => {
  ui = await serveUi(berth);
});
afterAll(() => ui.stop().then(() => berth.stop()));

async function statusOf(path, { method, ...headers } = {}) {
  const [response] = await once(request(new URL(path, ui.url), { method, headers }).end(), "response");
  return response.resume().statusCode;
}

it.each([
  ["the page", "", {}, 200],
  ["the list", "api/jobs", {}, 200],
  ["the page through a forwarded port", "", { host: "localhost:8700", origin: "http://localhost:8700" }, 200],
  ["no token", "/", {}, 401],
  ["another token", "/wrong/api/jobs", {}, 401],
  ["another host's name", "api/jobs", { host: "127.0.0.1.example.com" }, 403],
  ["another origin", "api/jobs", { origin: "http://127.0.0.1:1" }, 403],
  ["a stop with no origin", "api/jobs/any/stop", { method: "POST" }, 403],
  ["a part of the API that the page has no use for", "api/secrets", {}, 404],
  ["a cursor that is no number", "api/jobs/any/logs?cursor=x", {}, 400],
])("answers a request for %s", async (_, path, options, status) => {
  expect(await statusOf(path, options)).toBe(status);
});

it("breaks off a download whose archive has gone, and says why in one line", async () => {
  const { job } = await berth.run({ commands: "echo 42 > answer", outputs: ["answer"] });
  const own = await serveUi(berth);
  const download = () => fetch(`${own.url}api/jobs/${job.id}/output?path=answer`).then((answer) => answer.text());
  expect(await download()).toContain("42\n");
  rmSync(join(berth.home, "blobs"), { recursive: true });
  await expect(download()).rejects.toThrow();
  expect((await own.stop()).stderr.split("\n").slice(1)).toEqual([
    expect.stringMatching(/^berth: Could not download answer: .* 404/),
    "",
  ]);
});

it("gives a page with an admin's rights, or on another port, a token of its own, and keeps its key private", async () => {
  const tokenOf = ({ url }) => new URL(url).pathname;
  const beside = await serveUi(berth);
  await beside.stop();
  const asAdmin = await serveUi(berth, "--admin", "--port", new URL(beside.url).port);
  await asAdmin.stop();
  expect(new Set([ui, beside, asAdmin].map(tokenOf)).size).toBe(3);
  expect(statSync(join(berth.home, "ui.json")).mode & 0o777).toBe(0o600);
});

it("says so when its port is taken", async () => {
  const { port } = new URL(ui.url);
  expect(await berth.cli("ui", "--no-open", "--port", port)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`cannot have port ${port}: it is in use`),
  });
});

it("keeps the token out of the browser's arguments, and leaves no file behind", async () => {
  const seen = join(berth.folder, "opened");
  for (const name of ["xdg-open", "open"])
    chmodSync(join(berth.folder, berth.file(`#!/bin/sh\nprintf %s "$*" > ${seen}`, `bin/${name}`)), 0o755);
  const { child, output, done } = berth.spawn(["ui", "--json"]);
  const file = await until(() => existsSync(seen) && output().stdout && readFileSync(seen, "utf8"));
  const { url } = JSON.parse(output().stdout);
  expect([file.includes(new URL(url).pathname), statSync(file).mode & 0o777, readFileSync(file, "utf8")]).toEqual([
    false,
    0o600,
    expect.stringContaining(url),
  ]);
  child.kill("SIGINT");
  expect([(await done).code, existsSync(file)]).toEqual([0, false]);
});
