// The page's list with 10,000 jobs in local mode, in Chromium. Run with: npm run bench:ui
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { systemClock } from "../core/clock.ts";
import { openDatabase } from "../local/database.ts";
import { homeIn } from "../local/home.ts";
import { Berth } from "../test/support/berth.ts";
import { launchBrowser, newPage, serveUi } from "../test/support/browser.ts";
import { storeHistory } from "../test/support/history.ts";
import { requireBed } from "./places.ts";

const JOBS = 10_000;

// The database is locked for as long as the process that has opened it lives.
if (process.send) {
  await storeHistory(await openDatabase(homeIn(process.env).database, systemClock), JOBS);
  process.exit(0);
}

requireBed();
const berth = new Berth();
mkdirSync(berth.home);
await once(fork(import.meta.filename, { env: berth.env }), "exit");
const [ui, browser] = await Promise.all([serveUi(await berth.start()), launchBrowser()]);
const page = await newPage(browser);

async function timed(act, text) {
  const from = performance.now();
  await act();
  await page.waitForFunction((wanted) => document.querySelector("main")?.textContent.includes(wanted), text);
  return Math.round(performance.now() - from);
}

const firstRowsMs = await timed(() => page.goto(ui.url), `old-${JOBS - 1}`);
const allReadMs = firstRowsMs + (await timed(() => {}, "10,000 jobs, page 1 of 200."));
const filters = [];
for (let round = 0; round < 15; round++) {
  const [state, count] = round % 2 ? ["failed", "4,000"] : ["stopped", "2,000"];
  filters.push(await timed(() => page.getByLabel("State").selectOption(state), `${count} jobs`));
}
await timed(() => page.getByLabel("State").selectOption(""), "10,000 jobs");
const newJobMs = await timed(() => berth.submit({ name: "brand-new", commands: "true" }), "brand-new");
console.log(
  JSON.stringify({ jobs: JOBS, firstRowsMs, allReadMs, medianFilterMs: filters.sort((a, b) => a - b)[7], newJobMs }),
);

await Promise.all([browser.close(), ui.stop(), berth.stop()]);
