// What people do with a schedule: apply it, perhaps pause, trigger or apply it again, and in the end remove it.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { fileOf, withDefaults } from "./jobs.ts";
import { clientOf, untilAccepted } from "./users.ts";

const isRefusal = (status) => (error) => (error.status === status ? undefined : Promise.reject(error));

/** `minutes` is its period, and divides an hour. Its `runs` join the world's jobs as their records are written. */
export async function applySchedule(world, { minutes, traits }) {
  const schedule = { name: `every-${minutes}`, periodMs: minutes * MINUTE, traits, runs: [], triggers: 0 };
  world.schedules.push(schedule);
  const { env, ...file } = fileOf(withDefaults(traits));
  schedule.file = { ...file, name: schedule.name, schedule: `*/${minutes} * * * *` };
  await untilAccepted(world, () => clientOf(world).applySchedule(schedule.file));
  schedule.activeSince = world.time.now();
  world.note(`the schedule ${schedule.name} is applied`, JSON.stringify(traits));
  return schedule;
}

export async function removeSchedule(world, schedule) {
  schedule.activeSince = undefined;
  await clientOf(world).removeSchedule(schedule.name).catch(isRefusal(404));
  schedule.idleSince = world.time.now();
}

export async function liveWithSchedule(world) {
  const { chance, time, faults } = world;
  const client = clientOf(world);
  const traits = { cpus: 0.5, seconds: chance.pick([0, 0, 10, 100]) };
  const schedule = await applySchedule(world, { minutes: chance.pick([1, 2]), traits });
  if (chance.happens(0.5)) faults.rates = { ...faults.rates, "duplicate advance": 0.7 };
  const deeds = {
    async pause() {
      schedule.activeSince = undefined;
      await client.pauseSchedule(schedule.name);
      schedule.idleSince = time.now();
      await time.sleep(chance.between(SECOND, 3 * MINUTE));
      schedule.idleSince = undefined;
      await client.resumeSchedule(schedule.name);
      schedule.activeSince = time.now();
    },
    async trigger() {
      schedule.triggers++;
      await client.triggerSchedule(schedule.name).catch((error) => {
        if (error.status !== 404) return isRefusal(409)(error);
        world.audit.fail("lost", `The schedule ${schedule.name} has lost the run of a trigger: ${error.message}`);
      });
    },
    apply: () => client.applySchedule(schedule.file),
    async outage() {
      faults.beginOutage("Lambda", 4 * MINUTE);
      await time.sleep(4 * MINUTE);
    },
    async crash() {
      schedule.diesAfterClaims = true;
    },
  };
  for (const deed of chance.some(Object.keys(deeds), chance.pick([0, 1, 2, 3]))) {
    await time.sleep(chance.between(0, 2 * MINUTE));
    world.note("a schedule's user or its bad luck", deed);
    await deeds[deed]();
  }
  await time.sleep(3 * MINUTE);
  schedule.diesAfterClaims = false;
  // Whatever has gone wrong, the schedule must get going again.
  const latest = schedule.runs.length;
  await world.until(() => schedule.runs.length > latest, 10 * SECOND);
  await removeSchedule(world, schedule);
  await time.sleep(2 * MINUTE);
}
