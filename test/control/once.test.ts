// Whatever repeats, crashes or comes late, a command starts once and its job ends.
import { readFileSync, writeFileSync } from "node:fs";
import { beforeEach, expect, it } from "vitest";
import { changeJob } from "../../control/jobs/change.ts";
import { runStep } from "../../control/jobs/steps.ts";
import { sweepAttempts } from "../../control/sweep/attempts.ts";
import { health } from "../../control/sweep/health.ts";
import { withdrawn } from "../../core/job/lifecycle.ts";
import { MINUTE } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";
import { until } from "../support/scratch.ts";

const COMPLETED = { next: "end", reason: "completed" };
let plane;
beforeEach(async () => {
  plane = await Plane.start();
});

async function placedJob(rest) {
  const id = await plane.submit(plane.counting(rest));
  await plane.deliver(id);
  return { id, input: plane.executions.at(-1) };
}

/** Makes the next call of a method throw, before or after it has had its effect. */
function crashAt(target, method, when) {
  const real = target[method];
  target[method] = async (...args) => {
    target[method] = real;
    if (when === "after") await real.apply(target, args);
    throw new Error("crash");
  };
}

it("starts the command once for one submission sent twice with one key", async () => {
  const send = () => plane.post(plane.counting(), { "idempotency-key": "k" });
  const answers = [...(await Promise.all([send(), send()])), await send()];
  const ids = await Promise.all(answers.map(async (answer) => (await answer.json()).id));
  for (const { jobIds = [] } of plane.hints.splice(0)) await plane.deliver(...jobIds);
  for (const input of plane.executions) await plane.execute(input);

  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
  expect([new Set(ids).size, plane.starts]).toEqual([1, 1]);
});

it("makes the job on the repeat when the first submission died after claiming its key", async () => {
  crashAt(plane.services.jobs, "create", "before");
  const send = () => plane.post(plane.counting(), { "idempotency-key": "k" });
  expect((await send()).status).toBe(500);
  expect(await plane.job((await (await send()).json()).id)).toMatchObject({ state: "queued" });
});

it("starts the command once for a queue message delivered twice, together and late", async () => {
  const id = await plane.submit(plane.counting());
  await Promise.all([plane.deliver(id), plane.deliver(id)]);
  await plane.deliver(id);
  await Promise.all(plane.executions.map((input) => plane.execute(input, ["AwaitHost"])));
  await plane.execute(plane.executions[0]);
  await plane.deliver(id);

  expect(new Set(plane.executions.map(JSON.stringify)).size).toBe(1);
  expect([(await plane.job(id)).attempts.length, plane.starts, await plane.reservations()]).toEqual([1, 1, []]);
});

it("starts the command once when every step runs twice at the same time, and again after the end", async () => {
  const { input } = await placedJob();
  for (const step of ["AwaitHost", "Pull", "Create", "Run"]) {
    await Promise.all([1, 2].map((copy) => runStep(plane.services, { step, token: `${step}-${copy}`, ...input })));
    await plane.step(step, input);
  }
  expect([await plane.execute(input), await plane.step("Run", input)]).toEqual([COMPLETED, COMPLETED]);
  expect(plane.starts).toBe(1);
});

it("starts the command in the first step when each order is confirmed at once, and only once if that runs twice", async () => {
  plane.pullsSlowly = false;
  const { input } = await placedJob();
  const pull = (token) => runStep(plane.services, { step: "Pull", token, ...input });
  // A busy machine may be too slow to confirm an order within its second, and the step then gives no further order.
  const { call } = plane.services.link;
  plane.services.link.call = (host, method, params) =>
    call(host, method, { ...params, ...(method !== "sync" && { waitMs: 60_000 }) });
  await Promise.all([pull("first"), pull("second")]);
  await expect.poll(() => plane.starts).toBe(1);
  expect([await plane.execute(input), plane.starts]).toEqual([COMPLETED, 1]);
});

it("leaves the next step's token in place when a step is slow to record its answer", async () => {
  const { input } = await placedJob({ commands: `until [ -f ${plane.folder}/go ]; do sleep 0.1; done` });
  const { call } = plane.services.link;
  plane.services.link.call = async (...order) => {
    plane.services.link.call = call;
    const result = await call(...order);
    await plane.execute(input, ["Pull", "Create"]);
    await runStep(plane.services, { step: "Run", token: "run", ...input });
    return result;
  };
  await runStep(plane.services, { step: "Pull", token: "slow", ...input });
  writeFileSync(`${plane.folder}/go`, "");

  expect(plane.answers.get("slow")).toEqual({ next: "proceed" });
  expect(await until(async () => plane.answers.get("run") ?? (await plane.check()))).toEqual(COMPLETED);
});

it("does not adopt an attempt whose execution has parked since the sweep read it", async () => {
  const { input } = await placedJob();
  const { jobs } = plane.services;
  const id = input.attemptId.replace(/-1$/, "");
  await plane.execute(input, ["AwaitHost"]);
  plane.skewMs += 15 * MINUTE;
  const stale = await plane.job(id);
  plane.pullsSlowly = true;
  await runStep(plane.services, { step: "Pull", token: "parked", ...input });
  jobs.getAll = async () => [stale];
  await sweepAttempts(plane.services, false);
  expect([plane.executions, (await plane.job(id)).attempts[0].execution.generation]).toEqual([[input], 1]);
});

it.each(["Pull", "Create", "Run"])("does not take an execution for lost while it retries %s", async (step) => {
  const { input } = await placedJob();
  const steps = ["Pull", "Create", "Run"];
  await plane.execute(input, steps.slice(0, steps.indexOf(step)));
  for (; plane.skewMs < 15 * MINUTE; plane.skewMs += MINUTE) {
    crashAt(plane.services.link, "call", "before");
    await expect(runStep(plane.services, { step, token: "throttled", ...input })).rejects.toThrow("crash");
    await health(plane.services, {});
  }
  expect([plane.executions, await plane.execute(input)]).toEqual([[input], COMPLETED]);
});

it("ignores orders that reach the shim after it has forgotten the attempt", async () => {
  const orders = [];
  const { call } = plane.services.link;
  plane.services.link.call = (...order) => orders.push(order) && call(...order);
  await plane.execute((await placedJob()).input);
  await until(async () => (await plane.check()) ?? orders.some(([, method]) => method === "forget"));

  for (const order of orders.filter(([, method]) => ["pull", "create", "start"].includes(method))) await call(...order);
  const { reports } = await call(orders[0][0], "sync", { cursor: 0, waitMs: 0 });
  expect([reports, plane.starts]).toEqual([[], 1]);
});

it.each([
  ["hosts", "update", "before"],
  ["hosts", "update", "after"],
  ["executions", "start", "before"],
])("adopts an attempt whose dispatcher died at %s.%s, %s it took effect", async (service, method, when) => {
  const id = await plane.submit(plane.counting());
  crashAt(plane.services[service], method, when);
  await plane.deliver(id);
  await health(plane.services, {});
  expect(plane.executions).toEqual([]);

  plane.skewMs = 4 * MINUTE;
  await health(plane.services, {});
  expect(await plane.execute(plane.executions[0])).toEqual(COMPLETED);
  expect(await plane.step("Run", { ...plane.executions[0], generation: 1 })).toEqual({ next: "superseded" });
  expect(plane.starts).toBe(1);
});

it("starts the command once if its placement is withdrawn after the shim has been told to pull", async () => {
  plane.pullsSlowly = false;
  const { id, input } = await placedJob();
  const { call } = plane.services.link;
  // An overlapping pass had found no room, and is slow to act on that.
  plane.services.link.call = async (...order) => {
    plane.services.link.call = call;
    const result = await call(...order);
    await changeJob(plane.services, id, (job) => withdrawn(job, input.attemptId, Date.now()));
    return result;
  };
  expect(await plane.execute(input, ["Pull"])).toEqual({ next: "superseded" });
  await until(async () => (await plane.check()) ?? (await plane.reservations()).length === 0);
  expect(plane.starts).toBe(0);

  await plane.deliver(id);
  expect([await plane.execute(plane.executions.at(-1)), plane.starts]).toEqual([COMPLETED, 1]);
});

it("finds a job whose hint was lost", async () => {
  crashAt(plane.services.queues, "dispatch", "before");
  const id = await plane.submit(plane.counting());
  await health(plane.services, {});
  expect(plane.hints.at(-1)).toEqual({ isFromSweep: true });
  await plane.deliver();
  expect((await plane.job(id)).state).toBe("provisioning");
});

it("never reserves more than the host has, however many passes race", async () => {
  const whole = { resources: { cpu: (await plane.services.hosts.get("local")).health.cpus } };
  const ids = await Promise.all([1, 2, 3, 4, 5, 6].map(() => plane.submit(plane.counting(whole))));
  // An index that lags shows each pass only its own job.
  plane.services.jobs.lanes.fronts = async () => [];
  await Promise.all(ids.map((id) => plane.deliver(id)));

  const jobs = await Promise.all(ids.map((id) => plane.job(id)));
  expect(await plane.reservations()).toHaveLength(1);
  expect(jobs.map(({ state, attempts }) => [state, attempts.length]).sort()).toEqual([
    ["provisioning", 1],
    ...Array(5).fill(["queued", 0]),
  ]);
});

it.each([0, 1, 2, 3])("never starts a job that is stopped after %i of its steps", async (count) => {
  const { id, input } = await placedJob();
  await plane.execute(input, ["AwaitHost", "Pull", "Create"].slice(0, count));
  await plane.api.request(`/v1/jobs/${id}/stop`, { method: "POST" });

  expect(await plane.execute(input)).toEqual({ next: "end", reason: "stopped" });
  await plane.check();
  expect([plane.starts, await plane.reservations()]).toEqual([0, []]);
});

it("closes an attempt as internal_error when a step keeps failing for a defect, and frees its room", async () => {
  const { id, input } = await placedJob({ retry: false });
  await plane.execute(input, ["AwaitHost", "Pull"]);
  expect(await runStep(plane.services, { step: "GiveUp", error: "TypeError", ...input })).toEqual({
    next: "end",
    reason: "internal_error",
  });
  await until(async () => (await plane.check()) ?? (await plane.reservations()).length === 0);
  expect([(await plane.job(id)).state, plane.starts]).toEqual(["queued", 0]);
});

it.each([
  ["has been throttled for long", "ServiceBusy", ["AwaitHost", "Pull"]],
  ["keeps failing after it may have started the command", "TypeError", ["AwaitHost", "Pull", "Create"]],
])("gives a job another execution when a step %s", async (_, error, stepsTaken) => {
  const { id, input } = await placedJob({ retry: false });
  await plane.execute(input, stepsTaken);
  expect(await runStep(plane.services, { step: "GiveUp", error, ...input })).toEqual({ next: "superseded" });

  plane.skewMs = 10 * MINUTE;
  await health(plane.services, {});
  await plane.execute({ ...input, generation: 2 });
  expect([(await plane.job(id)).state, plane.starts]).toEqual(["succeeded", 1]);
});

it("ends a job in the end, and says so, when its log cannot be stored", async () => {
  plane.services.logs.write = () => Promise.reject(new Error("access denied"));
  const { id, input } = await placedJob({ commands: "echo lost" });
  await plane.execute(input, ["AwaitHost", "Pull", "Create"]);
  await expect(plane.step("Run", input)).rejects.toThrow("access denied");

  plane.skewMs = 6 * MINUTE;
  await until(async () => (await plane.check().catch(() => {})) ?? (await plane.reservations()).length === 0);
  const { state, attempts } = await plane.job(id);
  expect([state, attempts[0].timeline.at(-1).kind]).toEqual(["succeeded", "log_lost"]);
});

it("takes a silent host for lost only after five spaced dials, and kills its job when it returns", async () => {
  const { id, input } = await placedJob({ commands: [`echo $$ > ${plane.folder}/pid; exec sleep 600`] });
  await plane.execute(input, ["AwaitHost", "Pull", "Create"]);
  await runStep(plane.services, { step: "Run", token: "run", ...input });
  await until(async () => (await plane.check()) ?? (await plane.job(id)).state === "running");

  plane.cut = true;
  for (const minutes of [600, 600, 600, 601, 602, 603]) {
    plane.skewMs = minutes * MINUTE;
    await plane.check();
  }
  expect((await plane.job(id)).state).toBe("running");
  plane.skewMs += MINUTE;
  await plane.check();
  expect((await plane.job(id)).verdict).toMatchObject({
    reason: "host_lost",
    phase: "run",
    evidence: { failedDials: 5 },
  });

  plane.cut = false;
  await plane.check();
  expect((await plane.services.hosts.get("local")).health.problem.kind).toBe("leftover");
  await until(async () => (await plane.check()) ?? !(await plane.services.hosts.get("local")).health.problem);
  expect(() => process.kill(Number(readFileSync(`${plane.folder}/pid`, "utf8")), 0)).toThrow("ESRCH");
});
