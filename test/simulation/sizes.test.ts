// Whatever a user may send, no item, event, call or answer outgrows what AWS takes.
import { expect, it } from "vitest";
import { childIdOf } from "../../core/array/ids.ts";
import { inputLimits } from "../../core/limits.ts";
import { GiB, KiB, MINUTE, MiB } from "../../core/units.ts";
import { submitFile, unauditedWorld } from "./unaudited-world.ts";
import { addJob, fileOf } from "./users/jobs.ts";
import { addOwnFleet, clientOf } from "./users/users.ts";

async function ended(world, id) {
  await world.until(() => JSON.parse(world.table.items.get(`job#${id}`).record).verdict);
  return clientOf(world).job(id);
}

it("answers many jobs on one host that ask for a large input at once, and their neighbour too", () => {
  const world = unauditedWorld();
  const file = (traits) => fileOf(addJob(world, traits));
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{ cpus: 96, memoryBytes: 384 * GiB, diskBytes: 2000 * GiB }]);
    const maker = await submitFile(world, file({ outputs: ["data"], seconds: 1 }));
    await ended(world, maker);
    // The simulated engine writes only small outputs. A job that is given this one's URLs finds it too short, and ends.
    const item = world.table.items.get(`job#${maker}`);
    const record = JSON.parse(item.record);
    record.attempts[0].outputs[0].bytes = 2 * GiB;
    world.table.items.set(item.pk, { ...item, record: JSON.stringify(record) });

    const gate = await submitFile(world, file({ seconds: 300 }));
    const neighbour = await submitFile(world, file({ seconds: 420, outputs: ["result"] }));
    for (let count = 0; count < 64; count++)
      await submitFile(world, { ...file({}), depends_on: gate, inputs: [{ job: maker, output: "data" }] });
    await world.time.sleep(20 * MINUTE);
    expect((await clientOf(world).job(neighbour)).state).toBe("succeeded");
    expect((await (await world.request("/v1/jobs")).json()).jobs.length).toBe(0);
  });
});

const manyNames = (start, length) => Array.from({ length: 100 }, (_, n) => `${start}${n}-`.padEnd(length, "x"));

it.each([
  ["fleets", { fleets: manyNames("fleet", 1000) }, /^No fleet named fleet0-x+… or .* or 97 more has a host\.$/],
  ["GPU models", { resources: { gpu: { name: manyNames("A", 60) } } }, /or 97 more\); the largest/],
  ["GPU models of other makers", { resources: { gpu: { name: manyNames("gaudi", 60) } } }, /NVIDIA/],
])("keeps a verdict short, however many %s a job names", (_, fields, message) => {
  const world = unauditedWorld();
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const { verdict } = await ended(world, await submitFile(world, { image: "any", ...fields }));
    expect(JSON.stringify(verdict).length).toBeLessThan(4 * KiB);
    expect(verdict.message).toMatch(message);
  });
});

it("accepts a job with as many dependencies and inputs as the limits allow", () => {
  const world = unauditedWorld();
  const [name, count] = ["n".repeat(22), 2 * inputLimits.dependencies];
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const array = await submitFile(world, { name, image: "any", fleets: "none", outputs: "o", array: count });
    await ended(world, array);
    // The array has ended after its first few children, so the others are copies of those.
    const first = world.table.items.get(`job#${childIdOf(array, 0)}`);
    for (let index = 1; index < count; index++) {
      const child = { ...JSON.parse(first.record), id: childIdOf(array, index), index };
      world.table.preload({ pk: `job#${child.id}`, revision: child.revision, record: JSON.stringify(child) });
    }
    const names = Array.from({ length: count }, (_, index) => `${name}:${index}`);
    const inputs = names.slice(count / 2).map((job, index) => ({ job, output: "o", path: `inputs/${index}` }));
    const body = JSON.stringify({ image: "any", depends_on: names.slice(0, count / 2), inputs });
    const response = await world.request("/v1/jobs", { method: "POST", body });
    expect(response.status).toBe(201);
    expect((await ended(world, (await response.json()).id)).verdict.reason).toBe("dependency_failed");
  });
});

it("keeps a page of jobs within Lambda's answer, where its text is escaped once more", () => {
  const world = unauditedWorld();
  return world.runWhole(undefined, async () => {
    for (let count = 0; count < 30; count++) await submitFile(world, { image: "any", env: { A: '"'.repeat(64_000) } });
    await world.time.sleep(MINUTE);
    const body = await (await world.request("/v1/jobs?all=true")).text();
    expect(JSON.parse(body).jobs.length).toBeGreaterThan(10);
    expect(JSON.stringify({ body }).length).toBeLessThan(6 * MiB);
  });
});
