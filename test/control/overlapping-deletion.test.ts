// The deletion of a parent may overlap with other work on that parent, and may be cut short.
import { ScanCommand } from "@aws-sdk/lib-dynamodb";
import { beforeEach, expect, it } from "vitest";
import { storesIn } from "../../adapters/store/stores.ts";
import { advanceJob } from "../../control/jobs/advance.ts";
import { removeJob } from "../../control/jobs/deletion.ts";
import { stopJob } from "../../control/jobs/stop.ts";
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
 * Starts an advance in another process, and holds up each write with which it creates one of these records. Once the
 * writes are resumed, the process dies as soon as they have been answered, so it cannot undo them.
 */
async function stalledAdvance(id, recordsOf) {
  const services = { ...plane.services, ...storesIn(plane.table) };
  const records = recordsOf(services.jobs);
  const create = records.create.bind(records);
  let [isStalled, isResumed] = [false, false];
  records.create = async (key, record) => {
    isStalled = true;
    await until(() => isResumed);
    await create(key, record);
    throw new Error("killed");
  };
  const advance = expect(advanceJob(services, id)).rejects.toThrow("killed");
  await until(() => isStalled);
  return () => {
    isResumed = true;
    return advance;
  };
}

/** Submits a parent whose submission dies before it has made any children. */
async function submitWithoutChildren(file) {
  const { jobs } = plane.services;
  const create = jobs.create;
  jobs.create = (id, job) => (job.parent ? Promise.reject(new Error("killed")) : create.call(jobs, id, job));
  const id = await plane.submit(file);
  jobs.create = create;
  return id;
}

it.each(Object.keys(parents))("gives no child to %s that was deleted while an advance was stalled", async (kind) => {
  const id = await submitWithoutChildren(parents[kind]);
  const resume = await stalledAdvance(id, (jobs) => jobs);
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
  const resume = await stalledAdvance(id, (jobs) => jobs.outcomes);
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
