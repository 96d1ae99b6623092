// The page in Chromium, with 100,000 jobs stored in local mode, a log of 50 MB and a large array. Run with: npm run bench:ui
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { systemClock } from "../core/clock.ts";
import { openDatabase } from "../local/database.ts";
import { homeIn } from "../local/home.ts";
import { Berth } from "../test/support/berth.ts";
import { launchBrowser, newPage, serveUi } from "../test/support/browser.ts";
import { storeEndedArray, storeHistory } from "../test/support/history.ts";
import { requireBed } from "./places.ts";

const JOBS = 100_000;
const ROUNDS = 5;

// The database is locked for as long as the process that has opened it lives.
if (process.send) {
  const table = await openDatabase(homeIn(process.env).database, systemClock);
  await storeHistory(table, JOBS);
  await storeEndedArray(table, JOBS, (index) => (index % 97 === 0 ? "oom_killed" : "completed"));
  process.exit(0);
}

requireBed();
const berth = new Berth();
mkdirSync(berth.home);
await once(fork(import.meta.filename, { env: berth.env }), "exit");
let ui = await serveUi(await berth.start());
const browser = await launchBrowser();
const longLog = await berth.submit({ commands: "echo FIRST; seq -f '%.0f of a long log' 2400000; echo FATAL >&2" });
await berth.final(longLog);

/** The time from the start of `act` until the page has `text`, or with `isGone`, until it no longer has it. */
async function timed(page, act, text, isGone = false) {
  const from = performance.now();
  await act();
  const holds = ([wanted, without]) => document.body.textContent.includes(wanted) !== without;
  await page.waitForFunction(holds, [text, isGone], { timeout: 0 });
  return Math.round(performance.now() - from);
}

/** Each round has a new tab, which remembers nothing. */
async function measure(name, round, rounds = ROUNDS) {
  const times = [];
  while (times.length < rounds) {
    const page = await newPage(browser);
    times.push(await round(page, (path, text) => timed(page, () => page.goto(`${ui.url}#/${path}`), text)));
    await page.close();
  }
  times.sort((a, b) => a - b);
  console.log(JSON.stringify({ measure: name, medianMs: times[Math.floor(rounds / 2)], mostMs: times.at(-1) }));
}

const afterList = (act, text) => async (page, open) => {
  await open("jobs", "Showing 50 jobs");
  return timed(page, () => act(page), text);
};
const choose = (label, value) => (page) => page.getByLabel(label).selectOption(value);

await measure("the list's first rows", (_, open) => open("jobs", `old-${JOBS - 1}`));
await measure("a filter that one job in five matches", afterList(choose("Reason", "disk_full"), `old-${JOBS - 247}`));
await measure(
  "the oldest job, by its name",
  afterList((page) => page.getByLabel("Name or id").fill("old-0"), "Showing 1 job."),
);
await measure("a filter that no job matches", afterList(choose("Reason", "shm_full"), "No job matches"));
await measure("the grid of an array", (_, open) => open("jobs/large", "1,031 oom_killed"));
await measure("the end of a long log", (_, open) => open(`jobs/${longLog}`, "2400000 of a long log"));
await measure(
  "a search of that log",
  async (page, open) => {
    await open(`jobs/${longLog}`, "2400000 of a long log");
    return timed(page, () => page.getByLabel("Search the log").fill("fatal"), "1 line matches.");
  },
  3,
);

const STALE = "This page is not live";
const suspended = (isTimingRecovery) => async (page, open) => {
  await open("fleets", "ready");
  const noticeMs = await timed(page, () => process.kill(berth.endpoint.pid, "SIGSTOP"), STALE);
  const recoveryMs = await timed(page, () => process.kill(berth.endpoint.pid, "SIGCONT"), STALE, true);
  return isTimingRecovery ? recoveryMs : noticeMs;
};
await measure("saying that the control plane is suspended", suspended(false), 3);
await measure("recovering when it is back", suspended(true), 3);
await measure(
  "recovering when berth ui is started again",
  async (page, open) => {
    await open("jobs", "Showing 50 jobs");
    await timed(page, ui.stop, STALE);
    return timed(page, async () => (ui = await serveUi(berth)), STALE, true);
  },
  3,
);

await Promise.all([browser.close(), ui.stop(), berth.stop()]);
