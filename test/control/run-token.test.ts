// The Run step's token has an item of its own, so no single write sees both the token and the attempt's ending.
import { writeFileSync } from "node:fs";
import { beforeEach, expect, it } from "vitest";
import { runStep } from "../../control/jobs/steps.ts";
import { sweepAttempts } from "../../control/sweep/attempts.ts";
import { HOUR, MINUTE } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";
import { until } from "../support/scratch.ts";

const COMPLETED = { next: "end", reason: "completed" };
let plane;
let id;
let input;

const run = (token) => runStep(plane.services, { step: "Run", token, ...input });

async function endJob() {
  writeFileSync(`${plane.folder}/go`, "");
  await until(async () => (await plane.job(id)).verdict ?? (await plane.check()));
}

beforeEach(async () => {
  plane = await Plane.start();
  id = await plane.submit(plane.counting({ commands: `until [ -f ${plane.folder}/go ]; do sleep 0.1; done` }));
  await plane.deliver(id);
  input = plane.executions[0];
  await plane.execute(input, ["Pull", "Create"]);
});

it("keeps the token off the job's record, and answers the latest one when the job ends", async () => {
  await run("the-first-token");
  await run("the-second-token");
  expect(JSON.stringify(await plane.job(id))).not.toContain("-token");

  await endJob();
  expect([plane.answers.get("the-first-token"), plane.answers.get("the-second-token")]).toEqual([undefined, COMPLETED]);
});

it("answers the step if the job ends just before its token is stored", async () => {
  const { runTokens } = plane.services.jobs;
  const create = runTokens.create.bind(runTokens);
  runTokens.create = (...item) => endJob().then(() => create(...item));
  await run("late");
  expect(plane.answers.get("late")).toEqual(COMPLETED);
});

it("answers the step before the room is released, if whoever closed the attempt died first", async () => {
  await run("waiting");
  const { executions } = plane.services;
  const { answer } = executions;
  executions.answer = () => Promise.reject(new Error("crash"));
  await expect(endJob()).rejects.toThrow("crash");
  expect([plane.answers.get("waiting"), await plane.reservations()]).toEqual([undefined, [input.attemptId]]);

  executions.answer = answer;
  await until(async () => (await plane.check()) ?? (await plane.reservations()).length === 0);
  expect(plane.answers.get("waiting")).toEqual(COMPLETED);
});

it("leaves a waiting step alone until it should have woken by itself, and then replaces its execution", async () => {
  await run("waiting");
  const generationsAfter = async (ms) => {
    plane.skewMs = ms;
    await sweepAttempts(plane.services);
    return plane.executions.map(({ generation }) => generation);
  };
  expect([await generationsAfter(5 * MINUTE), await generationsAfter(6 * HOUR)]).toEqual([[1], [1]]);
  expect(await generationsAfter(6 * HOUR + 5 * MINUTE)).toEqual([1, 2]);
  await endJob();
});
