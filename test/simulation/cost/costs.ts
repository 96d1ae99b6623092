// What the control plane uses in quiet times, with no faults.
import { encodeTime } from "ulid";
import { DAY, HOUR, MINUTE, SECOND } from "../../core/units.ts";
import { submit } from "./users.ts";
import { LATENCIES, World } from "./world.ts";

const job = (SECONDS, env) => ({ image: "any", env: { SECONDS, ENDING: "completed", ...env } });

/** Tells `story` on a stack with one instance, which is up and has run a job. */
function onOneHost(story, { deadlineMs, ...options } = {}) {
  const world = new World(1, options);
  const finish = async (spec, everyMs) => {
    const { id } = await submit(world, spec, world.audit.accepted.size);
    await world.until(() => world.audit.verdicts.has(id), everyMs);
    await world.time.sleep(2 * SECOND);
    return JSON.parse(world.table.items.get(`job#${id}`).record);
  };
  const told = async () => {
    await finish(job(0));
    await world.time.sleep(2 * MINUTE);
    return story(world, finish);
  };
  return world.run({ nodes: 1 }, told, deadlineMs);
}

/** A job of a minute that prints a line a second, with the sweep that falls in that minute. */
export const cleanJob = () =>
  onOneHost(({ meter }, finish) => meter.during(() => finish(job(60, { LINE_SECONDS: 1 }))));

/** The same job on a stack with no instance, until that has been launched, has idled, and is gone. */
export function jobWithLaunch() {
  const world = new World(1);
  const { time, meter, audit, ec2 } = world;
  return world.run({ nodes: "0..1" }, async () => {
    await time.sleep(2 * MINUTE);
    const began = time.now();
    const used = await meter.during(async () => {
      await submit(world, job(60, { LINE_SECONDS: 1 }), 0);
      await world.until(() => audit.verdicts.size > 0 && ec2.alive.length + audit.leftovers().length === 0);
    });
    return { used, seconds: (time.now() - began) / SECOND };
  });
}

/** For each hour, with all that the stack does meanwhile. */
export const loggingJob = (hours) =>
  onOneHost(
    async ({ meter }, finish) => {
      const used = await meter.during(() => finish(job((hours * HOUR) / SECOND, { LINE_SECONDS: 10 }), MINUTE));
      const { peak } = meter.peaks.find(({ measure }) => measure === "history events");
      return { used, historyEvents: peak };
    },
    { deadlineMs: hours * HOUR + DAY },
  );

export function idleStack(hours) {
  const world = new World(1);
  const idle = () => world.time.sleep(hours * HOUR);
  return world.run({ nodes: "0..10" }, () => idle().then(() => world.meter.during(idle)), 3 * hours * HOUR);
}

/** What one listing and one sweep read, with this many finished jobs in the table. */
export const readsWith = (stored) =>
  onOneHost(async (world, finish) => {
    const { table, meter, time } = world;
    const item = table.items.get(`job#${(await finish(job(0))).id}`);
    for (let number = 0; number < stored; number++) {
      const id = encodeTime(time.now() - DAY) + String(number).padStart(16, "0");
      const record = item.record.replaceAll(item.sortId, id);
      table.serve({ Item: { ...item, pk: `job#${id}`, sortId: id, record }, ConditionExpression: "absent" });
    }
    // The table is read with its schedule stopped, so that only what is asked for is counted.
    const sweep = world.sweep.bind(world);
    world.sweep = () => {};
    await time.sleep(MINUTE);
    const readsOf = async (work) => {
      const used = await meter.during(() => work().then(() => time.sleep(10 * SECOND)));
      return { calls: used.DynamoDB, units: used["DynamoDB read units"] };
    };
    return { ps: await readsOf(() => world.request("GET", "/v1/jobs")), sweep: await readsOf(sweep) };
  });

/** Each call and each invocation takes a millisecond here, and nothing else takes any, so the time is the count. */
export function callsBeforeStart() {
  const latencies = Object.fromEntries(Object.keys(LATENCIES).map((what) => [what, [0, 0]]));
  const story = async ({ time }, finish) => {
    const began = time.now();
    return Date.parse((await finish(job(0))).attempts[0].startedAt) - began;
  };
  return onOneHost(story, { latencies: { ...latencies, call: [1, 1], invocation: [1, 1] } });
}
