// One seed's run: a workload and a mix of faults; then calm, in which everything must end.
import { GiB, MINUTE, SECOND } from "../../core/units.ts";
import { Machine } from "./machine.ts";
import { addOwnHost, runUsers } from "./users.ts";

/** How likely each fault is at each chance that it has, in a run that has it at all. */
const RATES = {
  crash: 0.004,
  "lost reply": 0.01,
  throttling: 0.005,
  "another sandbox": 0.3,
  "lagging index": 0.2,
  "duplicate message": 0.1,
  "late message": 0.1,
  "overlapping pass": 0.5,
  "lost event": 0.5,
  "lost doorbell": 0.5,
  "vanished execution": 0.05,
  "shim crash": 0.02,
  "undeletable files": 0.1,
  shortage: 0.3,
  "lagging read": 0.4,
  "failed boot": 0.1,
  "inactive link": 0.25,
  // For each machine, every half minute.
  partition: 0.04,
  reboot: 0.03,
  shutdown: 0.03,
  "engine restart": 0.03,
  termination: 0.02,
  "spot reclaim": 0.06,
};

const STORM_MS = 10 * MINUTE;

export function storm(world) {
  const { chance, time, table, ec2, audit, machines } = world;
  const fleet = { nodes: `0..${chance.between(1, 4)}`, idle_duration: chance.pick([0, "1m", "3m"]) };
  // A run with only some kinds of fault gets further than one with all.
  world.rates = Object.fromEntries(
    Object.entries(RATES).map(([fault, rate]) => [fault, rate * chance.pick([0, 0, 1, 1, 3])]),
  );
  const isQuiet = () =>
    table.records("job").every(({ verdict }) => verdict) &&
    ec2.alive.length + audit.leftovers().length === 0 &&
    [...machines.values()].every(({ isOff, engine }) => isOff || engine.containers.size === 0);

  return world.run(fleet, async () => {
    if (chance.happens(0.4)) addOwnHost(world, new Machine(world, "own-0", { cpus: 2, memoryBytes: 16 * GiB }));
    void world.every(30 * SECOND, () => batter(world));
    await Promise.all([runUsers(world), time.sleep(STORM_MS).then(() => Object.assign(world, { rates: {} }))]);
    await world.until(isQuiet, MINUTE);
  });
}

function batter(world) {
  const { chance, time, ec2 } = world;
  for (const [address, machine] of world.machines) {
    const instance = ec2.alive.find(({ id }) => id === address);
    const cut = (seconds) =>
      Object.assign(machine, { cutUntil: Math.max(machine.cutUntil, time.now() + seconds * SECOND) });
    const strikes = (fault) => !machine.isOff && world.strikes(fault) && machine.faults.add(fault);
    if (strikes("partition")) cut(chance.between(5, 420));
    if (strikes("reboot")) cut(chance.between(20, 60)).reboot();
    if (strikes("shutdown")) void machine.shutDown();
    if (strikes("engine restart")) machine.engine.restart(chance.between(2, 40) * SECOND);
    if (instance && strikes("termination")) ec2.end(instance, "Client.UserInitiatedShutdown");
    if (instance?.request.spot && strikes("spot reclaim")) void ec2.reclaim(instance);
  }
}
