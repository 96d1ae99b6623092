// What the API shows for the jobs of one lane, on dynalite.
import { beforeEach, expect, it } from "vitest";
import { JobTable } from "../../adapters/store/jobs.ts";
import { explainWaits } from "../../control/api/waits.ts";
import { systemClock } from "../../core/clock.ts";
import { keptWaiting } from "../../core/job/lifecycle.ts";
import { waitsThatNeedNoWrite } from "../../core/queue/shared-reason.ts";
import { memoryTable } from "../support/memory-table.ts";
import { queuedJob } from "../support/records.ts";

const BUSY = { reason: "busy", message: "Waiting for room." };

let table;
let lane;

const tell = (job, waiting, isOwnTrouble) =>
  new JobTable(table).update(job.id, (latest) => keptWaiting(latest, waiting, 0, { isOwnTrouble }));
const shownFor = async (job) => (await explainWaits({ jobs: new JobTable(table) })(job)).waiting.message;

beforeEach(async () => {
  table = await memoryTable(systemClock);
  lane = Array.from({ length: 20 }, () => queuedJob()).sort((a, b) => (a.id < b.id ? -1 : 1));
  for (const job of lane) await new JobTable(table).create(job.id, job);
  await tell(lane[15], BUSY);
});

it("finds the one job that stores the lane's reason, without reading the jobs that have never changed", async () => {
  let reads = 0;
  const countReads =
    (next, { commandName }) =>
    (args) => {
      if (commandName === "GetItemCommand") reads++;
      return next(args);
    };
  table.client.middlewareStack.add(countReads, { step: "initialize" });
  expect(await shownFor(lane[0])).toBe(`Waiting with ${lane[15].id} and similar jobs: Waiting for room.`);
  expect(reads).toBe(2);
  expect(await shownFor(lane[19])).toBe(`Waiting behind ${lane[15].id} and similar jobs: Waiting for room.`);
});

it("shows a job Berth's own trouble with it, and not the lane's reason", async () => {
  const trouble = { reason: "dispatch", message: "Berth failed to decide." };
  await tell(lane[1], BUSY);
  for (const job of [lane[0], lane[2]]) expect(await shownFor(await tell(job, trouble, true))).toBe(trouble.message);
});

it("shares no reason in a lane whose jobs wait for different things", () => {
  const waits = lane.slice(0, 16).map((job) => ({ job, decision: { kind: "wait", waiting: BUSY } }));
  expect(waitsThatNeedNoWrite(waits)).toEqual(lane.slice(0, 15).map(({ id }) => id));
  waits[1].decision.waiting = { reason: "limit", message: "The team is at its limit." };
  expect(waitsThatNeedNoWrite(waits)).toEqual([]);
});

it("stores the reason once for each parent, since a parent shows the reason of its own children", () => {
  const waits = lane.slice(0, 4).map((job, index) => ({
    job: { ...job, parent: index < 2 ? "first" : "second" },
    decision: { kind: "wait", waiting: BUSY },
  }));
  expect(waitsThatNeedNoWrite(waits)).toEqual([lane[0].id, lane[2].id]);
});
