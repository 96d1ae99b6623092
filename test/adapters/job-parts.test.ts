// A job's items, on dynalite. Each `JobTable` stands for one process.

import { randomBytes } from "node:crypto";
import { PutCommand, ScanCommand } from "@aws-sdk/lib-dynamodb";
import { beforeEach, describe, expect, it } from "vitest";
import { textOf } from "../../adapters/store/compression.ts";
import { HostTable } from "../../adapters/store/hosts.ts";
import { JobTable } from "../../adapters/store/jobs.ts";
import { requireUpgraded } from "../../control/api/admission.ts";
import { systemClock } from "../../core/clock.ts";
import { closed, keptWaiting, placed, stopRequested } from "../../core/job/lifecycle.ts";
import { withDeploy } from "../../core/stack/upgrade.ts";
import { DAY, MINUTE, SECOND } from "../../core/units.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { timeouts as functionTimeouts } from "../../infra/function-limits.ts";
import { openDatabase } from "../../local/database.ts";
import { memoryTable } from "../support/memory-table.ts";
import { hostWith, place, queuedJob } from "../support/records.ts";

let table;
let job;
/** The write with this number, from 1 on, fails. */
let failingWrite;

const newProcess = () => new JobTable(table);
const items = async () => (await table.client.send(new ScanCommand({ TableName: table.name }))).Items;
const kinds = async () =>
  (await items()).flatMap(({ pk, isTombstone }) => (isTombstone ? [] : pk.split("#")[0])).sort();
const noteDeploy = (deploy, now = 0) => newProcess().upgrade.change((before) => withDeploy(before, deploy, now));

function afterFailedAttempt(before) {
  const running = placed(before, place([before], [hostWith("a")], 1e9)[0].decision.placement, 0);
  return closed(running, running.attempts.at(-1).id, verdictOf("exit_nonzero", "run", "It failed."), 0);
}

/** Text that is too long for one write unit, however it is compressed. */
const longText = () => randomBytes(1024).toString("base64");

beforeEach(async () => {
  table = await memoryTable(systemClock);
  failingWrite = 0;
  const failOnce =
    (next, { commandName }) =>
    (args) =>
      /Put|Delete/.test(commandName) && --failingWrite === 0 ? Promise.reject(new Error("killed")) : next(args);
  table.client.middlewareStack.add(failOnce, { step: "initialize" });
  const file = {
    image: "any",
    env: { LONG: longText() },
    registry_auth: { username: "u", password: "TOP-SECRET" },
    retry: { on_events: ["error"], attempts: 9 },
  };
  job = afterFailedAttempt(afterFailedAttempt(afterFailedAttempt(queuedJob(file))));
  await newProcess().create(job.id, job);
});

const touch = () => newProcess().update(job.id, (latest) => ({ ...latest }));
const asSubmitted = ({ format, revision, earlierAttempts, ...rest }) => rest;

it("writes format 1 until a deploy has been over for longer than any function runs", async () => {
  const over = (id) => ({ state: "over", id });
  const formats = [];
  for (const [deploy, minutes] of [
    [{ state: "unfinished" }, 0],
    [over("a"), 60],
    [over("b"), 70],
    [over("b"), 85],
    [over("b"), 86],
  ]) {
    await noteDeploy(deploy, minutes * MINUTE);
    formats.push((await touch()).format);
  }
  expect(formats).toEqual([1, 1, 1, 1, 2]);
});

it("accepts an array as soon as another process has switched the format, though it has just refused one", async () => {
  const services = { jobs: newProcess() };
  await expect(requireUpgraded(services, "Arrays")).rejects.toThrow("has not switched");
  await newProcess().upgrade.change((before) => withDeploy(before, { state: "sole" }, 0));
  await expect(requireUpgraded(services, "Arrays")).resolves.toBeUndefined();
});

it.each([1, 2, 3, 4])(
  "keeps a job whole when write %i of its migration fails, and migrates it at the next try",
  async (number) => {
    await noteDeploy({ state: "sole" });
    failingWrite = number;
    await expect(touch()).rejects.toThrow("killed");
    expect(await newProcess().get(job.id)).toEqual(job);
    await touch();
    expect(asSubmitted(await newProcess().get(job.id))).toEqual(asSubmitted(job));
    expect(await kinds()).toEqual(["attempt", "attempt", "job", "spec", "upgrade"]);
  },
);

it("keeps a registry's password until the write that ends the job, and in no other item", async () => {
  await noteDeploy({ state: "sole" });
  const holders = async () =>
    (await items()).flatMap(({ pk, record }) => (textOf(record).includes("TOP-SECRET") ? pk : []));
  await touch();
  expect(await holders()).toEqual([`job#${job.id}`]);
  await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
  expect([await holders(), (await newProcess().get(job.id)).spec.registryAuth.password]).toEqual([[], "(hidden)"]);
});

it("compresses a host only once no function of format 1 can run", async () => {
  const hostRecord = async (name) => {
    await new HostTable(table).create(name, hostWith(name));
    return (await items()).find(({ pk }) => pk === `host#${name}`).record;
  };
  expect(JSON.parse(await hostRecord("before")).name).toBe("before");
  await noteDeploy({ state: "sole" });
  const after = await hostRecord("after");
  expect([typeof after, JSON.parse(textOf(after)).name]).toEqual(["object", "after"]);
});

it("compresses a job only in format 2, and names a job whose compressed record is damaged", async () => {
  const jobItem = async () => (await items()).find(({ pk }) => pk.startsWith("job#"));
  await touch();
  expect(JSON.parse((await jobItem()).record).format).toBe(1);

  await noteDeploy({ state: "sole" });
  await touch();
  const item = await jobItem();
  expect(item.record.length).toBeLessThan(textOf(item.record).length * 0.7);

  await table.client.send(
    new PutCommand({ TableName: table.name, Item: { ...item, record: item.record.slice(0, -9) } }),
  );
  const causes = [];
  expect(await newProcess().getAll([job.id], ({ message }) => causes.push(message))).toEqual([]);
  expect(causes).toEqual([`The record of the job ${job.id} cannot be read: it is neither text nor compressed text`]);
});

it.each([2, 3, 5])("deletes every item of a finished job, though write %i of the first try fails", async (number) => {
  await noteDeploy({ state: "sole" });
  await newProcess().deleteFinished(job.id);
  await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
  failingWrite = number;
  await expect(newProcess().deleteFinished(job.id)).rejects.toThrow("killed");
  expect([await newProcess().get(job.id), (await newProcess().newestFirst(9)).length]).toEqual([undefined, 1]);
  await newProcess().deleteFinished(job.id);
  expect(await kinds()).toEqual(["upgrade"]);
});

describe("a job that has been deleted", () => {
  async function endAndDelete(jobs) {
    await jobs.update(job.id, (latest) => stopRequested(latest, 0));
    await jobs.deleteFinished(job.id);
  }

  it("cannot be created again by a stalled writer, and its tombstone expires after any such writer has died", async () => {
    await noteDeploy({ state: "sole" });
    await endAndDelete(newProcess());
    expect(await newProcess().create(job.id, job)).toBe(false);
    expect([await newProcess().get(job.id), await newProcess().newestFirst(9)]).toEqual([undefined, []]);
    const lifeMs = (await items()).find(({ isTombstone }) => isTombstone).expiresAt * SECOND - Date.now();
    expect(lifeMs).toBeGreaterThan(Math.max(...Object.values(functionTimeouts)) * SECOND);
    expect(lifeMs).toBeLessThan(DAY);
  });

  it("leaves no tombstone while the functions of format 1 may run", async () => {
    await endAndDelete(newProcess());
    expect(await items()).toEqual([]);
  });

  it("can be created again in local mode only when its tombstone has expired", async () => {
    let now = Date.now();
    const database = await openDatabase(undefined, { ...systemClock, now: () => now });
    const jobs = new JobTable(database);
    await jobs.upgrade.change((before) => withDeploy(before, { state: "sole" }, 0));
    await jobs.create(job.id, job);
    await endAndDelete(jobs);
    await database.deleteExpired();
    expect([await jobs.create(job.id, job), await jobs.get(job.id)]).toEqual([false, undefined]);
    now += DAY;
    await database.deleteExpired();
    expect(await jobs.create(job.id, job)).toBe(true);
  });
});

describe("a job with a short spec", () => {
  const grow = (latest) => keptWaiting(latest, { reason: "busy", message: longText() }, 0);
  const recordOfJob = async () => textOf((await items()).find(({ pk }) => pk === `job#${job.id}`).record);

  beforeEach(async () => {
    await newProcess().delete(job.id, job);
    await noteDeploy({ state: "sole" });
    job = queuedJob({ image: "short", registry_auth: { username: "u", password: "TOP-SECRET" } });
    await newProcess().create(job.id, job);
    await touch();
  });

  it("keeps the spec in its own item until that item outgrows one write unit, and never takes it back", async () => {
    expect([await kinds(), (await newProcess().get(job.id)).spec]).toEqual([["job", "upgrade"], job.spec]);
    await newProcess().update(job.id, grow);
    expect(await kinds()).toEqual(["job", "spec", "upgrade"]);
    await newProcess().update(job.id, (latest) => ({ ...latest, waiting: job.waiting }));
    expect(await recordOfJob()).not.toContain('"spec"');
    expect((await newProcess().get(job.id)).spec).toEqual(job.spec);
  });

  it("loses its registry's password when it ends", async () => {
    await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
    expect(await recordOfJob()).toContain('"image":"short"');
    expect(await recordOfJob()).not.toContain("TOP-SECRET");
  });

  it("leaves no spec behind if a slow writer moves the spec out just before the job's item is deleted", async () => {
    let stale = await newProcess().get(job.id);
    await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
    const writeFirst = (next) => async (args) => {
      const known = args.input.Item?.isTombstone && JSON.stringify(args.input.Item).includes("job#") && stale;
      if (known) {
        stale = undefined;
        await newProcess().update(job.id, grow, known);
        expect(await kinds()).toContain("spec");
      }
      return next(args);
    };
    table.client.middlewareStack.add(writeFirst, { step: "initialize" });
    await newProcess().deleteFinished(job.id);
    expect([stale, await kinds()]).toEqual([undefined, ["upgrade"]]);
  });

  it("stays whole if its deletion loses to another writer, and its spec has to move out later", async () => {
    await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
    const jobs = newProcess();
    const deleteForGood = jobs.deleteForGood.bind(jobs);
    jobs.deleteForGood = (...item) => touch().then(() => deleteForGood(...item));
    await jobs.deleteFinished(job.id);
    await newProcess().update(job.id, (latest) => ({ ...latest, name: longText() }));
    expect([await kinds(), (await newProcess().get(job.id)).spec.image]).toEqual([["job", "spec", "upgrade"], "short"]);
  });

  it("leaves no spec behind if it is deleted while a slow writer moves the spec out", async () => {
    const stale = await newProcess().get(job.id);
    await newProcess().update(job.id, (latest) => stopRequested(latest, 0));
    await newProcess().deleteFinished(job.id);
    expect(await newProcess().update(job.id, grow, stale)).toBeUndefined();
    expect(await kinds()).toEqual(["upgrade"]);
  });
});
