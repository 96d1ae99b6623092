// A dispatcher remembers records from one pass to the next. Here another function changes them, and the index lags.
import { beforeEach, expect, it } from "vitest";
import { HostTable } from "../../adapters/store/hosts.ts";
import { dispatch } from "../../control/queue/dispatch.ts";
import { newHost } from "../../core/host/host.ts";
import { GiB } from "../../core/units.ts";
import { Plane } from "../support/plane.ts";

let plane;
let others;

const submit = (memory) => plane.submit({ image: "any", fleets: ["lab"], resources: { cpu: 0.1, memory } });
const change = (name, how) => others.update(name, (host) => ({ ...host, ...how(host) }));
const taken = { cpus: 0, memoryBytes: 7 * GiB, diskBytes: 0, gpus: [] };

async function freezeIndex() {
  const entries = await others.entries();
  plane.services.hosts.entries = async () => entries;
  await plane.deliver();
}

beforeEach(async () => {
  plane = await Plane.start();
  others = new HostTable(plane.table);
  const health = {
    ...(await others.get("local")).health,
    memoryBytes: 8 * GiB,
    runtimes: ["docker"],
    problem: undefined,
  };
  for (const name of ["lab-0", "lab-1"]) await others.create(name, { ...newHost(name, "lab"), health });
});

it("goes on to another host in the same pass, when the one that it remembers as empty has been drained", async () => {
  await freezeIndex();
  await change("lab-0", () => ({ intent: "drain" }));
  const id = await submit("1GB");
  await plane.deliver(id);
  expect((await plane.job(id)).attempts).toMatchObject([{ host: "lab-1" }]);
});

it("does not refuse a job for the size that it remembers a host to have had", async () => {
  await freezeIndex();
  await change("lab-1", ({ health }) => ({ health: { ...health, memoryBytes: 64 * GiB } }));
  const id = await submit("32GB");
  await plane.deliver(id);
  expect(await plane.job(id)).toMatchObject({ verdict: null, attempts: [{ host: "lab-1" }] });
});

it.each([
  ["a hint names the host", true],
  ["the index shows it, though the hint was lost", false],
])("uses room that has come free when %s", async (_, isHinted) => {
  for (const name of ["lab-0", "lab-1"]) await change(name, () => ({ reservations: { taken } }));
  if (isHinted) await freezeIndex();
  const id = await submit("4GB");
  await plane.deliver(id);
  expect((await plane.job(id)).waiting.reason).toBe("busy");

  await change("lab-1", () => ({ reservations: {} }));
  await dispatch(plane.services, { Records: [{ body: JSON.stringify(isHinted ? { hosts: ["lab-1"] } : {}) }] });
  expect((await plane.job(id)).attempts).toMatchObject([{ host: "lab-1" }]);
});

it.each([
  ["withdraws only those that no longer fit", false],
  ["starts those that fit even if a withdrawal fails", true],
])("reserves the room of several jobs on one host with one write, and %s", async (_, withdrawalFails) => {
  await change("lab-1", () => ({ intent: "drain" }));
  const ids = [await submit("2GB"), await submit("2GB"), await submit("2GB")];
  // Half of the room goes between the pass's plan and its write.
  const { hosts } = plane.services;
  const update = hosts.update.bind(hosts);
  let before;
  hosts.update = async (...call) => {
    before ??= await change("lab-0", () => ({ reservations: { taken: { ...taken, memoryBytes: 3 * GiB } } }));
    if (withdrawalFails) plane.services.jobs.update = () => Promise.reject(new Error("crash"));
    return update(...call);
  };
  await plane.deliver(...ids);

  const attemptIds = ids.slice(0, 2).map((id) => `${id}-1`);
  const { revision, reservations } = await others.get("lab-0");
  expect([revision - before.revision, Object.keys(reservations)]).toEqual([1, ["taken", ...attemptIds]]);
  expect(plane.executions.map(({ attemptId }) => attemptId)).toEqual(attemptIds);
  expect((await plane.job(ids[2])).state).toBe(withdrawalFails ? "provisioning" : "queued");
});
