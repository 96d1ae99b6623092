// What a sync that goes on from a cursor waits for, and what it leaves to the answers of orders. The shim is a real one.
import { writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { openAttempt } from "../../core/job/job.ts";
import { planOf } from "../../core/protocol/plan.ts";
import { MINUTE } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";

it("gives a waiting sync no report that an order's answer has carried, and wakes it for the ending", async () => {
  const plane = await Plane.start();
  plane.pullsSlowly = false;
  const id = await plane.submit(plane.counting({ commands: `until [ -f ${plane.folder}/go ]; do sleep 0.1; done` }));
  await plane.deliver(id);
  const job = await plane.job(id);
  const host = await plane.services.hosts.get("local");
  const call = (method, params) => plane.services.link.call(host, method, params);
  const order = { attemptId: openAttempt(job).id, waitMs: MINUTE };

  let { cursor } = await call("sync", { cursor: 0, waitMs: 0 });
  const synced = [];
  const syncUntilEnd = async () => {
    while (synced.at(-1)?.stage !== "ended") {
      const news = await call("sync", { cursor, waitMs: MINUTE });
      synced.push(...news.reports);
      cursor = news.cursor;
    }
  };
  const syncing = syncUntilEnd();
  const carried = [
    (await call("pull", { ...order, plan: planOf(job, openAttempt(job)), pullTry: 1 })).report,
    (await call("create", order)).report,
    (await call("start", order)).report,
  ];
  // A sync from the very start stands in for one whose answer was lost, so it has everything.
  const { reports: all } = await call("sync", { cursor: 0, waitMs: 0 });
  writeFileSync(`${plane.folder}/go`, "");
  await syncing;

  expect([...carried, ...all].map(({ stage }) => stage)).toEqual(["pulled", "created", "running", "running"]);
  expect(synced.filter(({ seq }) => seq <= carried.at(-1).seq)).toEqual([]);
});
