// Records stay small, and one that is damaged or newer than this release harms nothing.
import { expect, it } from "vitest";
import { KiB, MINUTE } from "../../core/units.ts";
import { addOwnFleet, clientOf, runToEnd, stop, submit, untilAccepted } from "./users/users.ts";
import { World } from "./world.ts";

/** Changes a stored record, as another writer would have. */
function rewrite({ table }, key, change) {
  const item = table.items.get(key);
  table.items.set(key, { ...item, record: JSON.stringify(change(JSON.parse(item.record))) });
}

const damage = (world, key) => rewrite(world, key, (record) => ({ ...record, revision: "damaged" }));

it("ends a job with twenty attempts and long outputs, and writes no large item for them", () => {
  const world = new World(1, { latencies: { pull: [5, 20] } });
  const outputs = Array.from({ length: 20 }, (_, index) => `${"o".repeat(990)}-${index}`);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await world.time.sleep(MINUTE);
    const traits = { memoryGiB: 1 / 64, growth: 1.1, mostMemoryGiB: 1, usesGiB: 2, outputs, makesOutputs: false };
    const { id } = await runToEnd(world, { ...traits, seconds: 1 });
    const { verdict, attempts } = await clientOf(world).job(id);
    expect([verdict.reason, attempts.map(({ number }) => number)]).toEqual([
      "oom_killed",
      Array.from({ length: 20 }, (_, n) => n + 1),
    ]);
    expect(verdict.message).toContain("and 17 more");
    // The largest item is the spec's.
    expect(world.meter.peaks.find(({ measure }) => measure === "item bytes").peak).toBeLessThan(25 * KiB);
  });
});

it.each(["queued job", "running job", "host"])("runs other jobs when the record of a %s cannot be read", (which) => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    const [machine] = await addOwnFleet(world, [{}]);
    await addOwnFleet(world, [{ cpus: 1 }], "other");
    const [running, queued] = [await submit(world, { cpus: 3, seconds: 3600 }), await submit(world, { cpus: 3 })];
    await world.until(() => running.record.state === "running");
    if (which !== "queued job") await stop(world, queued);
    damage(
      world,
      { "queued job": `job#${queued.id}`, "running job": `job#${running.id}`, host: "host#other-0" }[which],
    );
    // A dispatcher that remembers the record reads it again only if something names it.
    world.queues.dispatch.send(JSON.stringify({ jobIds: [queued.id] }));
    await world.time.sleep(2 * MINUTE);

    const { record } = await runToEnd(world, { cpus: 0.5, fleet: "own" });
    expect([record.verdict.reason, machine.engine.running.length]).toEqual(["completed", 1]);
    expect([(await world.request("/v1/jobs")).status, (await world.request("/v1/fleets")).status]).toEqual([200, 200]);
    expect(world.branches).toContain("log: record not read");
  });
});

it("refuses no job while the record of the host that it needs cannot be read", () => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const intact = world.table.items.get("host#own-0");
    damage(world, "host#own-0");
    const job = await submit(world, { fleet: "own", cpus: 4, memoryGiB: 64 });
    await world.time.sleep(10 * MINUTE);
    expect(job.record.waiting.message).toContain("the record of own-0 cannot be read");
    world.table.items.set("host#own-0", intact);
    await world.until(() => job.record.verdict);
  });
});

it("runs other jobs when an EC2 fleet's record cannot be read, and ends that fleet's instance only when it is idle", () => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await clientOf(world).applyFleet("extra", { nodes: "0..1" });
    const running = await submit(world, { fleet: "extra", seconds: 1800 });
    await world.until(() => running.record.state === "running");
    damage(world, "fleet#extra");

    const waiting = await submit(world, { fleet: "extra" });
    expect((await runToEnd(world, { fleet: "own" })).record.verdict.reason).toBe("completed");
    await world.until(() => running.record.verdict);
    expect([running.record.verdict.reason, (await world.request("/v1/fleets")).status]).toEqual(["completed", 200]);
    expect(waiting.record.waiting.message).toContain("the record of the fleet extra cannot be read");
    await world.time.sleep(15 * MINUTE);
    // A fleet that cannot be read is listed only while it has an instance.
    expect((await clientOf(world).fleets()).map(({ name }) => name)).not.toContain("extra");
  });
});

it("shows a job whose host's record cannot be read, and a team whose spending cannot be", () => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    await untilAccepted(world, () => clientOf(world).applyTeam({ name: "lab", budget: { monthly: 10 } }));
    const job = await submit(world, { fleet: "own", seconds: 3600 });
    await world.until(() => job.record.state === "running");
    for (const key of ["host#own-0", "spending#lab"]) damage(world, key);
    for (const path of [`/v1/jobs/${job.id}`, "/v1/teams"]) expect((await world.request(path)).status).toBe(200);
  });
});

it("says of a job whose record cannot be read that this is so, and why", () => {
  const world = new World(1);
  return world.runWhole(undefined, async () => {
    const { id } = await runToEnd(world, {});
    damage(world, `job#${id}`);
    for (const reference of [id, "job"]) {
      const { detail } = await (await world.request(`/v1/jobs/${reference}`)).json();
      expect(detail).toMatch(`The record of the job ${id} cannot be read: revision: `);
    }
  });
});

it("keeps the fields that a newer release has added to a job or a host, at every depth, and shows none", () => {
  const world = new World(1);
  const addTo = (...objects) => {
    for (const object of objects) object.fromNewerRelease = "kept";
    return objects[0];
  };
  const countIn = (key) => world.table.items.get(key).record.split("fromNewerRelease").length - 1;
  return world.runWhole(undefined, async () => {
    await addOwnFleet(world, [{}]);
    const job = await submit(world, { seconds: 600 });
    await world.until(() => job.record.state === "running");
    rewrite(world, `job#${job.id}`, (item) => addTo(item, item.launches, item.attempts[0], item.attempts[0].reserved));
    rewrite(world, "host#own-0", (host) => addTo(host, host.ssh, host.ssh.hops[0], host.ssh.node, host.rules.allow));
    await stop(world, job);
    await world.settle();
    expect([job.record.state, countIn(`job#${job.id}`), countIn("host#own-0")]).toEqual(["stopped", 4, 5]);
    expect(JSON.stringify(await clientOf(world).job(job.id))).not.toContain("fromNewerRelease");
  });
});
