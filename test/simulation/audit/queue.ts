// The order of the queue, and what the jobs in it are owed.
import { SECOND } from "../../../core/units.ts";
import { dueAttempt } from "./attempts.ts";
import { DISK_NOISE_BYTES, diskTakenBy, fitsSomeType, lacking, mayUse, roomOf } from "./fit.ts";

/** A dispatch pass reads no further. test/simulation/known-faults.test.ts has the job that this starves. */
const JOBS_IN_A_PASS = 200;

/** By then a pass has seen a job that was queued. */
const NOTICED_MS = 10 * SECOND;

const isAhead = (a, b) => (a.priority === b.priority ? a.record.id < b.record.id : a.priority > b.priority);
const isWaiting = ({ record }) => record.state === "queued" && record.waiting.reason !== "backoff";

/** The jobs at the front of the queue, in order, each with the size that it needs. */
export function frontOfQueue(world) {
  const waiting = [...world.audit.unfinished].filter(isWaiting).sort((a, b) => (isAhead(a, b) ? -1 : 1));
  return waiting.slice(0, JOBS_IN_A_PASS).flatMap((job) => {
    const due = dueAttempt(world, job);
    return due ? { job, size: due.size } : [];
  });
}

/** `job` has just been placed, and was `before` until then. */
export function checkOrder({ audit, faults, time }, job, before) {
  // An instance is kept for the jobs that it was launched for.
  if (faults.excusesWaiting || before.waiting.reason === "launching" || before.attempts.length > 0) return;
  const isAlike = (other) =>
    ["cpus", "memoryGiB", "diskGiB", "gpus", "fleet", "market"].every((trait) => other[trait] === job[trait]);
  const isPassedOver = (other) =>
    isWaiting(other) &&
    other.record.waiting.reason !== "launching" &&
    other.record.attempts.length === 0 &&
    time.now() - other.queuedAt > NOTICED_MS &&
    isAhead(other, job) &&
    isAlike(other);
  const passedOver = [...audit.unfinished].find(isPassedOver);
  if (!passedOver) return;
  // One pass writes its placements side by side.
  void time.sleep(NOTICED_MS / 2).then(() => {
    if (isPassedOver(passedOver) && !faults.excusesWaiting)
      audit.fail("late", `${job.record.id} overtook ${passedOver.record.id}, which asks for the same.`);
  });
}

/** For each machine in service, the first job that it could ever hold, if it has the room for that job now. */
export function jobsWithRoom({ audit }, front) {
  const taken = new Map();
  for (const { record } of audit.unfinished) {
    const { id, host, reserved, verdict } = record.attempts.at(-1) ?? {};
    if (!host || verdict) continue;
    const diskBytes = diskTakenBy(audit.machineNamed(host), id, reserved, Infinity);
    taken.set(host, [...(taken.get(host) ?? []), { ...reserved, diskBytes, gpus: reserved.gpus.length }]);
  }
  return [...audit.hosts.values()].flatMap((host) => {
    const machine = audit.machineNamed(host.name);
    if (host.intent !== "serve" || !(host.instance ? host.instance.readyAt : host.enrolment.installed)) return [];
    const room = roomOf(machine);
    const first = front.find(({ job, size }) => mayUse(job, machine) && !lacking(room, [size]));
    const sureRoom = { ...room, diskBytes: first?.size.diskBytes > 0 ? room.diskBytes - DISK_NOISE_BYTES : Infinity };
    return first && !lacking(sureRoom, [...(taken.get(host.name) ?? []), first.size])
      ? { job: first.job, machine }
      : [];
  });
}

/** The first job that an instance could be launched for, if the fleet may grow and no launch is under way. */
export function jobOwedLaunch(world, front) {
  const { audit, cloud, ec2 } = world;
  const isBooting = ({ machine }) => !audit.hosts.get(machine.name)?.instance.readyAt;
  if (!cloud || front.length === 0 || ec2.alive.length >= cloud.max || ec2.alive.some(isBooting)) return undefined;
  return front.find(({ job, size }) => fitsSomeType(world, job, size))?.job;
}
