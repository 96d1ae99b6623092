// The old release's real handlers and store, beside the new ones in the simulator.
import { join } from "node:path";
import { Unreachable } from "../../control/ports/services.ts";
import { MINUTE, SECOND } from "../../core/units.ts";
import { FEATURES, randomTraits } from "../simulation/users/jobs.ts";
import { addOwnFleet, requestRemoval, setSecrets, submit } from "../simulation/users/users.ts";
import { World } from "../simulation/world.ts";

/** The old release has faults of its own with these: it throttles on many secrets, and follows a log in another way. */
const LEFT_OUT = ["secrets", "logs"];

const MODULES = [
  "api/api",
  "dispatch/dispatch",
  "events/events",
  "health/health",
  "steps/steps",
  "store/cloud",
  "store/hosts",
  "store/jobs",
  "services",
];

/** Gives the function that turns a sandbox's services into those of the old release. */
export async function oldServicesIn(folder) {
  const modules = await Promise.all(MODULES.map((name) => import(join(folder, `functions/${name}.ts`))));
  const old = Object.assign({}, ...modules);
  const asOld = (error) => (error instanceof Unreachable ? new old.Unreachable(error.message, error.fault) : error);
  return ({ access, link, cloud, ...services }) => {
    const dial = (method) => [
      method,
      (...args) => link[method](...args).catch((error) => Promise.reject(asOld(error))),
    ];
    return {
      ...services,
      handlers: old,
      jobs: new old.JobStore(access),
      hosts: new old.HostStore(access),
      link: { ...link, ...Object.fromEntries(["call", "meet", "install", "uninstall"].map(dial)) },
      cloud: {
        ...cloud,
        store: new old.CloudStore(access, cloud.settings.fleets),
        ec2: { ...cloud.ec2, lastWords: cloud.ec2.consoleTail },
      },
    };
  };
}

/** The old release does not finish a removal that the new release has begun. */
async function removeOnceEnded(world, job, rollsBack) {
  await world.until(() => job.record.verdict, SECOND);
  if (!(await requestRemoval(world, job.id))) return;
  job.isRemovedBesideOld = world.oldFunctions.mayRun;
  if (!rollsBack) world.audit.graphs.removedIds.add(job.id);
}

/**
 * Jobs arrive for half an hour. The old release has the stack at first, and shares it during a deploy. With an even
 * seed that deploy rolls back. Gives the world at its end.
 */
export async function deployOver(servicesFrom, seed) {
  const world = new World(seed);
  const { chance, time, oldFunctions } = world;
  const rollsBack = seed % 2 === 0;
  Object.assign(oldFunctions, { servicesFrom, share: 1 });
  const features = chance.some(
    Object.keys(FEATURES).filter((name) => !LEFT_OUT.includes(name)),
    5,
  );
  const runUser = async () => {
    await time.sleep(chance.between(0, chance.pick([6, 6, 30]) * MINUTE));
    // With or without a deploy, the old release calls a job completed though part of an output was left out. It also blames
    // a job's limit for a kill by its host.
    const traits = { ...randomTraits(chance, features, 0.5), hasUnreadableOutput: false, meetsFullHost: false };
    const job = await submit(world, traits);
    // A stop that came after the removal would find no job.
    if (job.stopAfterSeconds === undefined && chance.happens(0.3)) await removeOnceEnded(world, job, rollsBack);
  };
  const deploy = async () => {
    await time.sleep(chance.between(10 * SECOND, 3 * MINUTE));
    oldFunctions.share = 0.5;
    await oldFunctions.deploy(3 * MINUTE);
    oldFunctions.share = rollsBack ? 1 : 0;
  };
  await world.run({ max: 3, idleSeconds: 60 }, async () => {
    setSecrets(world);
    await addOwnFleet(world, [{}]);
    await Promise.all([deploy(), ...Array.from({ length: 30 }, runUser)]);
    await world.settle();
  });
  return world;
}
