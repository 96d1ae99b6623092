// Operations of several writes, whose writer dies or loses a reply between two of them.
import { describe, expect, it } from "vitest";
import { rerun } from "../../cli/commands/rerun.ts";
import { HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { strikeAfterWrite } from "./strike-after-write.ts";
import { submitFile, unauditedWorld } from "./unaudited-world.ts";
import { withDefaults } from "./users/jobs.ts";
import { addOwnFleet, clientOf } from "./users/users.ts";

const succeeding = { image: "ubuntu", commands: ["true"], env: { JOB: "0" } };
const failing = { ...succeeding, env: { JOB: "1" } };

function story(cloud, tell) {
  const world = unauditedWorld();
  world.jobs.push(withDefaults({ seconds: 1 }), withDefaults({ seconds: 1, failingRuns: Infinity, failures: 0 }));
  return world.runWhole(cloud, async () => {
    // A new stack takes pipelines and arrays only after its first sweeps.
    await world.time.sleep(3 * MINUTE);
    await tell(world, clientOf(world));
  });
}

const isDeletionOf = (wanted) => (key, item) => key === wanted && !item;
const keysIn = (world) => [...world.parameters.values.keys()];
const hostNames = async (client) => (await client.fleets()).flatMap(({ hosts }) => hosts.map(({ name }) => name));

describe("a pipeline", () => {
  const scheduled = (jobs) => ({ type: "pipeline", name: "nightly", schedule: "*/10 * * * *", jobs });

  it.each(["crash", "throttling"])("runs its schedule's new file, if that is applied after a %s halfway", (fault) =>
    story(undefined, async (world, client) => {
      await addOwnFleet(world, [{}]);
      await client.applySchedule(scheduled({ a: succeeding }));
      const strike = strikeAfterWrite(world, fault, (key) => key.startsWith("steps#"));
      await world.until(() => strike.hasCome);
      await world.time.sleep(5 * SECOND);
      await client.applySchedule(scheduled({ a: succeeding, b: succeeding }));
      await world.time.sleep(5 * MINUTE);
      const [{ last }] = await client.schedules();
      expect(await client.job(last.id)).toMatchObject({ state: "succeeded", spec: { pipeline: { jobs: ["a", "b"] } } });
    }),
  );

  it("ends if the specs that it finds are not those of its steps", () =>
    story(undefined, async (world, client) => {
      const strike = strikeAfterWrite(world, "crash", (key) => key.startsWith("job#"));
      const body = JSON.stringify({ type: "pipeline", name: "p", jobs: { a: succeeding, b: succeeding } });
      const request = world.request("/v1/jobs", {
        method: "POST",
        body,
        headers: { "content-type": "application/json" },
      });
      await world.until(() => strike.hasCome, 1);
      const [key, item] = [...world.table.items].find(([key]) => key.startsWith("steps#"));
      const record = JSON.parse(item.record);
      world.table.items.set(key, { ...item, record: JSON.stringify({ ...record, steps: record.steps.slice(1) }) });
      await request;
      await world.time.sleep(5 * MINUTE);
      expect((await client.job("p")).verdict.message).toContain("file changed");
      expect(world.table.items.has(key)).toBe(false);
    }));

  it.each(["crash", "throttling"])("keeps no registry password after a %s once its steps are made", (fault) =>
    story(undefined, async (world, client) => {
      await addOwnFleet(world, [{}]);
      const isMade = (key) => key.startsWith("job#") && JSON.parse(world.table.items.get(key).record).pipeline?.isMade;
      const strike = strikeAfterWrite(world, fault, isMade);
      const a = { ...succeeding, registry_auth: { username: "me", password: "a long password" } };
      const id = await submitFile(world, { type: "pipeline", name: "p", jobs: { a } });
      await world.time.sleep(10 * MINUTE);
      const holders = [...world.table.items].filter(([, { record }]) => record?.includes("a long password"));
      expect([strike.hasCome, (await client.job(id)).state, holders]).toEqual([true, "succeeded", []]);
    }),
  );
});

describe("a private key", () => {
  it.each(["crash", "lost reply"])("is deleted after a %s in the removal of its last host", (fault) =>
    story(undefined, async (world, client) => {
      await addOwnFleet(world, [{}]);
      const strike = strikeAfterWrite(world, fault, isDeletionOf("host#own-0"));
      await client.removeFleet("own", false);
      await world.time.sleep(2 * HOUR);
      expect([strike.hasCome, await client.fleets(), keysIn(world)]).toEqual([true, [], []]);
    }),
  );

  it("is deleted after a crash in its replacement, while the new one and the instances' are kept", () =>
    story({ max: 1 }, async (world, client) => {
      await submitFile(world, succeeding);
      await world.time.sleep(10 * MINUTE);
      await addOwnFleet(world, [{}]);
      const keyOfHost = () => world.audit.hosts.get("own-0").ssh.hops[0].keys[0];
      const old = keyOfHost();
      const strike = strikeAfterWrite(world, "crash", (key) => key === "host#own-0" && keyOfHost() !== old);
      const hosts = [{ hops: [{ hostname: "own-0", port: 22, user: "ops", keys: ["key"], hostKeys: [] }] }];
      await client.applyFleet("own", { hosts, privateKeys: { key: "another key" } });
      await world.time.sleep(2 * HOUR);
      expect(strike.hasCome).toBe(true);
      expect(keysIn(world)).toEqual([expect.stringContaining("/_instances/"), expect.stringContaining(keyOfHost())]);
    }));

  it("is kept while it is new, since its hosts may be about to be written", () =>
    story(undefined, async (world) => {
      await addOwnFleet(world, [{}]);
      await world.time.sleep(HOUR - (world.time.now() % HOUR) - MINUTE);
      const Name = `${keysIn(world)[0]}-new`;
      world.parameters.PutParameter({ Name, Value: "key" });
      await world.time.sleep(10 * MINUTE);
      expect(keysIn(world)).toContain(Name);
      await world.time.sleep(HOUR);
      expect(keysIn(world)).not.toContain(Name);
    }));
});

describe("the removal of a cloud fleet", () => {
  it("leaves a host of the same name alone", () =>
    story({ max: 1 }, async (world, client) => {
      await addOwnFleet(world, [{}, {}], "gpu");
      await client.applyFleet("gpu-1", { type: "fleet", name: "gpu-1", nodes: "0..2" });
      await client.removeFleet("gpu-1", true);
      await world.time.sleep(10 * MINUTE);
      expect(await hostNames(client)).toEqual(["gpu-0", "gpu-1"]);
    }));

  it("leaves that host alone though the request is repeated after the fleet has gone", () =>
    story({ max: 1 }, async (world, client) => {
      await addOwnFleet(world, [{}, {}], "gpu");
      await client.applyFleet("gpu-1", { type: "fleet", name: "gpu-1", nodes: "0..2" });
      strikeAfterWrite(world, "crash", isDeletionOf("fleet#gpu-1"));
      await expect(client.removeFleet("gpu-1", true)).rejects.toThrow('No fleet is named "gpu-1"');
      await world.time.sleep(10 * MINUTE);
      expect(await hostNames(client)).toEqual(["gpu-0", "gpu-1"]);
    }));

  it("ends its instances, though it dies as the stack's own fleet of that name comes back", () =>
    story({ max: 2, idleSeconds: 86_400 }, async (world, client) => {
      await client.applyFleet("cloud", { type: "fleet", name: "cloud", nodes: "1..2" });
      await world.until(() => [...world.audit.hosts.values()].some(({ instance }) => instance?.readyAt));
      const [instance] = world.ec2.alive;
      strikeAfterWrite(world, "crash", isDeletionOf("fleet#cloud"));
      await expect(client.removeFleet("cloud", true)).rejects.toThrow("defined in the stack");
      await world.time.sleep(10 * MINUTE);
      expect(world.ec2.alive).not.toContain(instance);
    }));

  it("takes its name off the ledger when the deletion's reply is lost", () =>
    story({ max: 1 }, async (world, client) => {
      await client.applyFleet("extra", { type: "fleet", name: "extra", nodes: "0..2" });
      strikeAfterWrite(world, "lost reply", isDeletionOf("fleet#extra"));
      await client.removeFleet("extra", false);
      expect(
        [...world.table.items.values()].filter(({ record }) => record?.includes('"fleetNames":["extra"]')),
      ).toEqual([]);
    }));
});

it("takes an array in rerun --failed if its earlier rerun was never made, and not once one has been", () =>
  story(undefined, async (world, client) => {
    await addOwnFleet(world, [{}]);
    const id = await submitFile(world, { ...failing, name: "sweep", array: 2 });
    await world.time.sleep(10 * MINUTE);
    strikeAfterWrite(world, "crash", (key) => key === `job#${id}`);
    const request = { method: "POST", body: '{"failed":true}', headers: { "content-type": "application/json" } };
    expect((await world.request(`/v1/jobs/${id}/rerun`, request)).status).toBe(503);

    const jobsAfterRerun = async () => {
      await rerun(client, [], {}, { name: "sweep", failed: true, detach: true, quiet: true });
      await world.time.sleep(10 * MINUTE);
      return (await client.jobPage({ all: true })).jobs.length;
    };
    // The second command takes only the first command's rerun, which has failed too.
    expect([await jobsAfterRerun(), await jobsAfterRerun()]).toEqual([2, 3]);
  }));
