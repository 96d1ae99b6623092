import { expect, it } from "vitest";
import { dispatch } from "../../control/queue/dispatch.ts";
import { cleanUp } from "../../control/stack/cleanup.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { CloudPlane, DEPLOYMENT } from "../support/cloud-plane.ts";
import { Ec2Error } from "../support/fake-ec2.ts";

/** One job, from no instance back to none. */
async function lifeOf(plane) {
  plane.ec2.lagMs = 30 * SECOND;
  const { state, attempts } = await plane.final(await plane.submit());
  await plane.empty();
  return {
    state,
    attempts: attempts.length,
    launched: plane.ec2.instances.length,
    killed: plane.hosts.killed,
    errors: plane.errors,
  };
}
const CLEAN = { state: "succeeded", attempts: 1, launched: 1, killed: [], errors: [] };

it("launches one instance and leaves none, after a crash before or after any write or call", {
  timeout: 240_000,
}, async () => {
  const calm = await CloudPlane.start();
  expect(await lifeOf(calm)).toEqual(CLEAN);
  expect(calm.effects).toEqual(
    expect.arrayContaining([
      "before RunInstancesCommand",
      "after TerminateInstancesCommand",
      "after DeleteCommand host",
    ]),
  );

  for (const [crashAt, effect] of calm.effects.entries()) {
    const plane = Object.assign(await CloudPlane.start(), { crashAt });
    expect(await lifeOf(plane), `a crash at ${crashAt}, ${effect}`).toEqual(CLEAN);
  }
});

it("launches one instance when replies are lost and every message comes twice", async () => {
  const plane = Object.assign(await CloudPlane.start(), { deliveries: 2 });
  const seen = { RunInstances: 0, TerminateInstances: 0 };
  plane.ec2.after = (action) => action in seen && seen[action]++ < 2 && "lost";
  plane.ec2.lagMs = 150 * SECOND;
  await plane.submit({ idle_duration: 0 });
  await plane.pass(4 * MINUTE);
  await plane.empty();
  expect([plane.ec2.instances.length, seen.RunInstances]).toEqual([1, 3]);
});

it("ends an instance whose reply was lost, though the repeat is refused before EC2 lists it", async () => {
  const plane = await CloudPlane.start({ fleet: { nodes: "0..1" } });
  plane.ec2.lagMs = 100 * SECOND;
  plane.ec2.after = (action) => action === "RunInstances" && plane.ec2.instances.length === 1 && "lost";
  plane.ec2.before = (action, { ClientToken }) => {
    if (action === "RunInstances" && ClientToken === plane.ec2.instances[0]?.token)
      throw new Ec2Error("InsufficientInstanceCapacity");
  };
  expect((await plane.final(await plane.submit())).state).toBe("succeeded");
  await plane.empty();
  expect(plane.ec2.mostAtOnce).toBe(1);
});

it("stops a job at once while its instance is being launched, and leaves no instance", async () => {
  const plane = await CloudPlane.start();
  const id = await plane.submit();
  plane.ec2.before = async (action) =>
    action === "RunInstances" &&
    expect((await plane.request("POST", `/v1/jobs/${id}/stop`)).body.state).toBe("stopped");
  await plane.pass(SECOND);
  await plane.empty();
  expect([plane.ec2.instances.length, (await plane.job(id)).attempts]).toEqual([1, []]);
});

it("stays terminating, with the cause, until EC2 confirms it", async () => {
  const plane = await CloudPlane.start();
  plane.ec2.before = (action) => {
    if (action === "TerminateInstances" && !plane.measured.has("StuckInstances")) throw new Ec2Error("InternalError");
  };
  await plane.final(await plane.submit({ idle_duration: 0 }));
  const endedAt = plane.time;
  await plane.until(() => plane.time > endedAt + 10 * MINUTE);
  expect((await plane.request("GET", "/v1/fleets")).body.fleets[0].hosts).toMatchObject([
    { state: "terminating", reason: expect.stringContaining("InternalError") },
  ]);

  await plane.empty();
  expect(plane.measured).toContain("StuckInstances");
});

it("leaves no instance when the stack is destroyed, though calls fail meanwhile", async () => {
  const plane = await CloudPlane.start();
  await plane.final(await plane.submit());
  let failures = 12;
  plane.ec2.before = () => {
    if (failures-- > 0) throw new Ec2Error("InternalError");
  };
  const secrets = { ...plane.services.secrets, list: async () => [] };
  const clock = { now: () => plane.time, sleep: async (ms) => Object.assign(plane, { time: plane.time + ms }) };
  await cleanUp({ ...plane.services, secrets, clock }, false, plane.time + 12 * MINUTE);
  expect([failures < 0, await plane.services.cloud.ec2.list()]).toEqual([true, []]);
});

it.each(["takes the job", "is ended"])(
  "never ends an instance under a job, when in a race with one it %s first",
  async (winner) => {
    const plane = await CloudPlane.start();
    await plane.final(await plane.submit());
    plane.time += 6 * MINUTE;
    const { services } = plane;
    const pass = (...jobIds) => dispatch(services, { Records: [{ body: JSON.stringify({ jobIds }) }] });

    // One pass has read the host and decided. The other runs whole, just before the first one writes.
    const update = services.hosts.update.bind(services.hosts);
    let id = winner === "is ended" && (await plane.submit({ env: { SECONDS: 600 } }));
    services.hosts.update = async (...write) => {
      services.hosts.update = update;
      if (winner === "is ended") await pass();
      else id = await plane.submit({ env: { SECONDS: 600 } });
      if (winner === "takes the job") await pass(id);
      return update(...write);
    };
    await pass();

    expect([(await plane.final(id)).state, plane.hosts.killed, plane.ec2.instances.length]).toEqual([
      "succeeded",
      [],
      winner === "is ended" ? 2 : 1,
    ]);
  },
);

it("ends this deployment's unrecorded instances, and touches no other", async () => {
  const plane = await CloudPlane.start();
  const { attempts } = await plane.when(
    await plane.submit({ env: { SECONDS: 900 } }),
    ({ state }) => state === "running",
  );
  const tags = (deployment, host) => ({ "berth-deployment": deployment, "berth-host": host });
  const spared = [
    plane.ec2.alive[0],
    ...[{}, tags("theirs", attempts[0].host), { "berth-host": "gone-1" }].map((one) => plane.ec2.plant(one)),
  ];
  for (const host of ["gone-1", attempts[0].host]) plane.ec2.plant(tags(DEPLOYMENT, host));
  plane.ec2.warn(spared[2]);
  await plane.pass(3 * MINUTE);
  expect([plane.ec2.alive, plane.hosts.killed]).toEqual([spared, []]);
});
