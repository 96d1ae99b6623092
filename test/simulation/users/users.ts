// What people do in a run. Like the CLI, each sends a request again until it has an answer.
import { newHost } from "../../core/host.ts";
import { MINUTE, SECOND } from "../../core/units.ts";

const ENDINGS = ["completed", "completed", "completed", "exit_nonzero", "oom_killed", "disk_full", "image_not_found"];

export function addOwnHost(world, machine) {
  const hops = [{ hostname: machine.name, port: 22, user: "ops", keys: [], hostKeys: [] }];
  const host = {
    ...newHost(machine.name, "own"),
    ssh: { hops, installId: "a", doorbellToken: "b", env: {}, node: {} },
    enrolment: { requested: true, notBefore: 0, leasedUntil: 0 },
  };
  world.machines.set(machine.name, machine);
  world.table.serve({
    Item: { pk: `host#${host.name}`, kind: "host", sortId: host.name, revision: 0, record: JSON.stringify(host) },
    ConditionExpression: "absent",
  });
}

export function runUsers(world) {
  const { chance } = world;
  // Some come in a burst.
  const spreadMs = chance.pick([0, 5 * SECOND, 5 * MINUTE]);
  return Promise.all(
    Array.from({ length: chance.between(1, 10) }, (_, number) => runUser(world, number, chance.between(0, spreadMs))),
  );
}

async function runUser(world, number, afterMs) {
  const { chance, time, audit } = world;
  const job = {
    image: "any",
    env: { SECONDS: chance.pick([0, 1, 10, 60, 240]), ENDING: chance.pick(ENDINGS) },
    resources: { cpu: chance.pick([0.5, 1, 2, 4]), memory: chance.pick([1, 3, 6, 12]) },
    spot_policy: chance.pick(["on-demand", "auto", "spot"]),
    retry: chance.pick([undefined, false, { attempts: 2 }]),
    priority: chance.pick([0, 0, 50]),
  };
  await time.sleep(afterMs);
  const { id } = await submit(world, job, number);
  if (!chance.happens(0.2)) return;
  await time.sleep(chance.between(0, chance.pick([2 * SECOND, 3 * MINUTE])));
  audit.stopped.add(id);
  await request(world, `/v1/jobs/${id}/stop`);
}

export async function submit(world, job, number) {
  const record = await request(world, "/v1/jobs", job, { "idempotency-key": String(number) });
  world.audit.accepted.add(record.id);
  return record;
}

async function request(world, path, body, headers) {
  for (; ; await world.time.sleep(SECOND)) {
    const response = await world.request("POST", path, body, headers);
    if (response?.ok) return response.json();
    if (response?.status < 500) throw new Error(await response.text());
  }
}
