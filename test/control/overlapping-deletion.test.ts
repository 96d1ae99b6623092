// The deletion of a job may overlap with other work on that job, and may be cut short.
import { ScanCommand } from "@aws-sdk/lib-dynamodb";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { storesIn } from "../../adapters/store/stores.ts";
import { advanceJob } from "../../control/jobs/advance.ts";
import { removeJob } from "../../control/jobs/deletion.ts";
import { stopJob } from "../../control/jobs/stop.ts";
import { DAY } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";
import { until } from "../support/scratch.ts";

const parents = {
  "an array": { array: 3, commands: "true" },
  "a pipeline": {
    type: "pipeline",
    jobs: { first: { commands: "true" }, second: { commands: "true", depends_on: ["first"] } },
  },
  "a job on several nodes": { nodes: 2, commands: "true" },
};

let plane;
let advances;

beforeEach(async () => {
  plane = await Plane.start();
  advances = [];
  plane.services.queues.advance = async (id) => void advances.push(id);
});

/** The items that are stored for a job and its children, apart from those that expire. */
async function itemsOf(id) {
  const { Items } = await plane.table.client.send(new ScanCommand({ TableName: plane.table.name }));
  return Items.flatMap(({ pk, expiresAt }) => (pk.includes(id) && !pk.startsWith("audit#") && !expiresAt ? pk : []));
}

async function advanceUntil(id, isDone) {
  await until(async () => {
    await advanceJob(plane.services, id);
    return isDone(await plane.job(id));
  });
}

async function stop(id) {
  await stopJob(plane.services, id);
  await advanceUntil(id, ({ verdict }) => verdict);
}

async function remove(id, isDone = (job) => !job) {
  await removeJob(plane.services, await plane.job(id));
  await advanceUntil(id, isDone);
}

/**
 * Starts an advance in another process, and holds up its writes that create an item of this kind. Gives a function that
 * lets them go on. The process dies as soon as they have been answered, so it cannot undo them.
 */
async function stalledAdvance(id, kind) {
  let [isStalled, isResumed] = [false, false];
  async function send(command) {
    const { Item, ConditionExpression } = command.input;
    const isCreation = Item?.pk.startsWith(`${kind}#`) && ConditionExpression.startsWith("attribute_not_exists");
    if (!isCreation) return plane.table.client.send(command);
    isStalled = true;
    await until(() => isResumed);
    await Promise.allSettled([plane.table.client.send(command)]);
    throw new Error("killed");
  }
  const services = { ...plane.services, ...storesIn({ ...plane.table, client: { send } }) };
  const advance = expect(advanceJob(services, id)).rejects.toThrow("killed");
  await until(() => isStalled);
  return () => {
    isResumed = true;
    return advance;
  };
}

/** Only a pipeline's submission makes children, and this one dies before it has begun that. */
async function submitWithoutChildren(file) {
  const reading = vi.spyOn(plane.services.jobs.unmadeSteps, "get").mockRejectedValue(new Error("killed"));
  const id = await plane.submit(file);
  reading.mockRestore();
  return id;
}

it.each([
  ["job", "an array"],
  ["job", "a pipeline"],
  ["job", "a job on several nodes"],
  ["spec", "an array"],
  ["dependants", "a pipeline"],
])("stores no %s item for %s that was deleted while an advance was stalled", async (kind, parent) => {
  const id = await submitWithoutChildren(parents[parent]);
  const resume = await stalledAdvance(id, kind);
  await advanceJob(plane.services, id);
  await stop(id);
  await remove(id);

  await resume();
  await plane.deliver();
  expect([await itemsOf(id), plane.executions, await plane.reservations()]).toEqual([[], [], []]);
});

it("stores no outcomes for an array that was deleted while an advance was stalled", async () => {
  const id = await plane.submit(parents["an array"]);
  await advanceJob(plane.services, id);
  await stopJob(plane.services, id);
  await advanceJob(plane.services, id);
  const resume = await stalledAdvance(id, "outcomes");
  await stop(id);
  await remove(id);

  await resume();
  expect(await itemsOf(id)).toEqual([]);
});

it.each(["an array", "a pipeline"])(
  "deletes %s once the half-deleted rerun that it was kept for is gone",
  async (kind) => {
    const source = await plane.submit(parents[kind]);
    await advanceJob(plane.services, source);
    await stop(source);
    const body = JSON.stringify({ failed: true });
    const rerun = (await (await plane.api.request(`/v1/jobs/${source}/rerun`, { method: "POST", body })).json()).id;
    await stop(rerun);
    await remove(source, ({ removal }) => removal.isKeptForReruns);

    // The first deletion dies when it has deleted the rerun's spec, so the rerun reads as absent to the next process.
    const { jobs } = plane.services;
    const { deleteForGood } = jobs;
    jobs.deleteForGood = (id, item) =>
      id === rerun ? Promise.reject(new Error("killed")) : deleteForGood.call(jobs, id, item);
    await expect(remove(rerun)).rejects.toThrow("killed");
    Object.assign(plane.services, storesIn(plane.table));
    expect(await plane.job(rerun)).toBeUndefined();

    advances = [rerun];
    while (advances.length > 0) await advanceJob(plane.services, advances.shift());
    expect([await itemsOf(rerun), await itemsOf(source)]).toEqual([[], []]);
  },
);

describe("a request with the idempotency key of a job", () => {
  const post = () => plane.post({ commands: "true" }, { "idempotency-key": "key" });
  let first;

  beforeEach(async () => {
    first = (await (await post()).json()).id;
    await stop(first);
  });

  it("gets a new job if the first was removed after the key had expired, though the table still has the key", async () => {
    plane.skewMs = 8 * DAY;
    await remove(first);
    const response = await post();
    const { id } = await response.json();
    expect([response.status, id === first, (await plane.job(id)).state]).toEqual([201, false, "queued"]);
  });

  it("is refused if the job is removed just then, and gets a new job when it is sent again", async () => {
    const { jobs } = plane.services;
    const { create } = jobs;
    jobs.create = async (id, job) => {
      jobs.create = create;
      await remove(first);
      return jobs.create(id, job);
    };
    expect([(await post()).status, (await post()).status, await plane.job(first)]).toEqual([409, 201, undefined]);
  });
});
