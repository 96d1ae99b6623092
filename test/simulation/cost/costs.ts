// What the control plane uses in quiet times, with no faults.
import { encodeTime } from "ulid";
import { DAY, HOUR, MINUTE, SECOND } from "../../../core/units.ts";
import { runToEnd } from "../users/users.ts";
import { LATENCIES, World } from "../world.ts";

/** Tells `story` on a stack with one instance, which is up and has run a job. */
export function onOneHost(story, { deadlineMs, ...options } = {}) {
  const world = new World(1, options);
  const told = async () => {
    await runToEnd(world, { seconds: 0 });
    await world.time.sleep(2 * MINUTE);
    return story(world);
  };
  return world.run({ min: 1, max: 1 }, told, deadlineMs);
}

/** What is used from a job's submission until its host has let go of it. */
export const usedBy = (world, traits, everyMs) =>
  world.meter.during(() => runToEnd(world, traits, everyMs).then(() => world.time.sleep(2 * SECOND)));

/** A job of a minute that prints a line a second, with the sweep that falls in that minute. */
export const cleanJob = () => onOneHost((world) => usedBy(world, { seconds: 60, lineSeconds: 1 }));

/** The same job on a stack with no instance, until that has been launched, has idled, and is gone. */
export function jobWithLaunch(seed) {
  const world = new World(seed);
  const { time, meter, audit } = world;
  return world.run({ max: 1 }, async () => {
    await time.sleep(2 * MINUTE);
    const began = time.now();
    const used = await meter.during(async () => {
      await runToEnd(world, { seconds: 60, lineSeconds: 1 });
      await world.until(() => audit.leftovers().length === 0);
    });
    return { used, seconds: (time.now() - began) / SECOND };
  });
}

/** For all its hours, with all that the stack does meanwhile. */
export const loggingJob = (hours) =>
  onOneHost(
    async (world) => {
      const used = await usedBy(world, { seconds: (hours * HOUR) / SECOND, lineSeconds: 10 }, MINUTE);
      const { peak } = world.meter.peaks.find(({ measure }) => measure === "history events");
      return { used, historyEvents: peak };
    },
    { deadlineMs: hours * HOUR + DAY },
  );

export function idleStack(hours) {
  const world = new World(1);
  const idle = () => world.time.sleep(hours * HOUR);
  return world.run({ max: 10 }, () => idle().then(() => world.meter.during(idle)), 3 * hours * HOUR);
}

/** What one listing and one sweep read, with this many finished jobs in the table. */
export const readsWith = (stored) =>
  onOneHost(async (world) => {
    const { table, meter, time } = world;
    const item = table.items.get(`job#${(await runToEnd(world, { seconds: 0 })).id}`);
    for (let number = 0; number < stored; number++) {
      const id = encodeTime(time.now() - DAY) + String(number).padStart(16, "0");
      table.preload({ ...item, pk: `job#${id}`, sortId: id, record: item.record.replaceAll(item.sortId, id) });
    }
    // The table is read with its schedule stopped, so that only what is asked for is counted.
    const sweep = world.sweep.bind(world);
    world.sweep = () => {};
    await time.sleep(MINUTE);
    const readsOf = async (work) => {
      const used = await meter.during(() => work().then(() => time.sleep(10 * SECOND)));
      return { calls: used.DynamoDB, units: used["DynamoDB read units"] };
    };
    return { ps: await readsOf(() => world.request("/v1/jobs")), sweep: await readsOf(sweep) };
  });

/** Each call and each invocation takes a millisecond here, and nothing else takes any, so the time is the count. */
export function callsBeforeStart() {
  const latencies = Object.fromEntries(Object.keys(LATENCIES).map((what) => [what, [0, 0]]));
  const story = async (world) => {
    const began = world.time.now();
    return Date.parse((await runToEnd(world, { seconds: 0 })).record.attempts[0].startedAt) - began;
  };
  return onOneHost(story, { latencies: { ...latencies, call: [1, 1], invocation: [1, 1] } });
}
