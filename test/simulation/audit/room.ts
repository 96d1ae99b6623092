// No machine gives out more than it has, and no fleet has more instances, or fewer, than it may.
import { SECOND } from "../../../core/units.ts";
import { lacking, roomOf } from "./fit.ts";

/** A pass that ends an instance to make way for a job may be this much older than the termination. */
const PASS_MS = 30 * SECOND;

/** What is in use can only rise at a start, so checking there covers every moment. */
export function checkRunning(world, machine) {
  checkRoom(world, machine, "runs", ...machine.engine.running.map(({ plan }) => plan));
}

export function checkReservations(world, machine, reservations) {
  checkRoom(world, machine, "has reserved", ...reservations);
}

function checkRoom({ audit }, machine, verb, ...rooms) {
  const cards = rooms.flatMap(({ gpus }) => gpus);
  const sizes = rooms.map((room) => ({ ...room, gpus: room.gpus.length }));
  const measure = lacking(roomOf(machine), sizes);
  if (measure) audit.fail("overcommitted", `${machine.name} ${verb} more ${measure} than it has.`);
  else if (new Set(cards).size < cards.length || cards.some((card) => !machine.gpus.includes(card)))
    audit.fail("overcommitted", `${machine.name} ${verb} these GPUs: ${cards}.`);
}

export function checkLaunch({ audit, ec2, cloud, faults }, { machine }) {
  if (ec2.instances.filter((other) => other.machine.name === machine.name).length > 1)
    audit.fail("leakedInstances", `${machine.name} was launched twice.`);
  // An instance that EC2's reads hide for too long is given up for gone, until the sweep finds it.
  if (ec2.alive.length > cloud.max && !faults.struck.has("lagging read"))
    audit.fail("leakedInstances", `The fleet has more than its ${cloud.max} instances.`);
  if (!faults.excusesWaiting && ec2.alive.length > cloud.min && audit.unfinished.size === 0 && !isRecent(audit))
    audit.fail("leakedInstances", `${machine.name} was launched for no job.`);
}

export function checkTermination(world, { machine, endedAt }) {
  const { audit, cloud, faults, time, ec2 } = world;
  if (endedAt !== undefined) return;
  const wasHarmed = machine.history.some(({ kind }) => !["failed dial", "shim crash"].includes(kind));
  if (wasHarmed) return;
  if (machine.engine.running.length > 0) audit.fail("wrongVerdicts", `${machine.name} was ended under a job.`);
  // An idle instance may have to make way for a job that it cannot hold.
  if (faults.excusesWaiting || isRecent(audit) || [...audit.unfinished].some(isQueued)) return;
  if (time.now() - machine.usedAt < cloud.idleSeconds * SECOND - SECOND)
    audit.fail("leakedInstances", `${machine.name} was ended before its idle_duration.`);
  if (ec2.alive.length <= cloud.min) audit.fail("leakedInstances", `${machine.name} was ended below nodes.min.`);
}

const isQueued = ({ record }) => record.state === "queued";
const isRecent = ({ lastQueuedAt, world }) => world.time.now() - lastQueuedAt < PASS_MS;
