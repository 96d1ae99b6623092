// A shim can end while it writes an attempt's first state. It has acknowledged nothing by then, so the job must not suffer.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { openAttempt } from "../../core/job/job.ts";
import { planOf } from "../../core/protocol/plan.ts";
import { MINUTE } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";
import { processesWith, until } from "../support/scratch.ts";

/** A job that has been placed, and whose shim has not yet heard of it. */
async function placedJob() {
  const plane = await Plane.start();
  plane.pullsSlowly = false;
  const id = await plane.submit(plane.counting());
  await plane.deliver(id);
  const job = await plane.job(id);
  const host = await plane.services.hosts.get("local");
  const attempt = openAttempt(job);
  const call = (method, params) => plane.services.link.call(host, method, params);
  const shimFolder = join(plane.folder, "shim");
  return {
    call,
    folder: join(shimFolder, "attempts", attempt.id),
    pull: () => call("pull", { attemptId: attempt.id, waitMs: MINUTE, plan: planOf(job, attempt), pullTry: 1 }),
    async endShim() {
      await call("exit", {}).catch(() => {});
      await until(() => processesWith(shimFolder).length === 0, "the shim has gone");
    },
  };
}

async function leave(names, { folder, endShim }) {
  await endShim();
  mkdirSync(folder, { recursive: true });
  for (const name of names) writeFileSync(join(folder, name), '{"format":');
}

it.each([[[]], [["state.json.7ffa0fc5"]]])("takes the order again when the last shim left only %j", async (names) => {
  const placed = await placedJob();
  await leave(names, placed);
  expect((await placed.pull()).report).toMatchObject({ stage: "pulled" });
});

it.each([[["state.json"]], [["state.json.7ffa0fc5", "stdout"]]])(
  "gives up an attempt that may have run, when the last shim left %j",
  async (names) => {
    const placed = await placedJob();
    await leave(names, placed);
    await placed.pull();
    const { reports } = await placed.call("sync", { cursor: 0, waitMs: 0 });
    expect(reports).toMatchObject([{ stage: "ended", evidence: { fault: { kind: "lost", cause: "state" } } }]);
  },
);

it("starts although something other than an attempt's folder lies among them", async () => {
  const { endShim, folder, pull } = await placedJob();
  await endShim();
  mkdirSync(dirname(folder), { recursive: true });
  writeFileSync(join(dirname(folder), ".DS_Store"), "");
  expect((await pull()).report).toMatchObject({ stage: "pulled" });
});

it("finishes an attempt's first write before it exits, since release 0.1.0 would give the attempt up", async () => {
  const { call, pull, endShim, folder } = await placedJob();
  await call("sync", { cursor: 0, waitMs: 0 });
  pull().catch(() => {});
  // The order and the request to exit reach the shim together.
  await endShim();
  expect(readdirSync(folder)).toContain("state.json");
});
