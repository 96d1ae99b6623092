// The order of the queue, and what the jobs in it are owed.
import { MINUTE, SECOND } from "../../../core/units.ts";
import { dueAttempt } from "./attempts.ts";
import { DISK_NOISE_BYTES, diskTakenBy, fitsSomeType, lacking, mayUse, roomOf } from "./fit.ts";

/** Of jobs that ask for the same, so many are enough to show what they are all owed. */
const ALIKE_JOBS = 16;
const TRAITS = ["cpus", "memoryGiB", "diskGiB", "gpus", "fleet", "market"];

/** By then a pass has seen a job that was queued. */
const NOTICED_MS = 10 * SECOND;

/** A job that has waited this long may go ahead of an owner who holds less. */
const PASSED_OVER_MS = 5 * MINUTE;

/** A state machine owns what its task submits, and a rerun keeps the owner of its source. */
const ownerOf = (job) => job.record?.owner ?? job.owner;
const isAhead = (a, b) => (a.priority === b.priority ? a.record.id < b.record.id : a.priority > b.priority);
const isWaiting = ({ record }) => record.state === "queued" && record.waiting.reason !== "backoff" && !record.awaited;

/**
 * The first few waiting jobs of each kind and owner, by priority and age, each with the size that it needs. Those that a
 * team's limit or budget may be holding are left out.
 */
export function frontOfQueue(world) {
  const waiting = [...world.audit.unfinished].filter(isWaiting).sort((a, b) => (isAhead(a, b) ? -1 : 1));
  const isHeldBack = world.audit.teams.heldBack(waiting);
  const counts = new Map();
  return waiting.flatMap((job) => {
    if (isHeldBack(job)) return [];
    job.kind ??= [ownerOf(job), ...TRAITS.map((trait) => job[trait])].join();
    counts.set(job.kind, (counts.get(job.kind) ?? 0) + 1);
    const due = counts.get(job.kind) <= ALIKE_JOBS && dueAttempt(world, job);
    return due ? { job, size: due.size } : [];
  });
}

/** `job` has just been placed, and was `before` until then. */
export function checkOrder({ audit, faults, time }, job, before) {
  // An instance is kept for the jobs that it was launched for.
  if (faults.excusesWaiting || before.waiting.reason === "launching" || before.attempts.length > 0) return;
  const hasWaitedLong = time.now() - job.queuedAt >= PASSED_OVER_MS;
  const isAlike = (other) => TRAITS.every((trait) => other[trait] === job[trait]);
  const teamOf = (one) => one.record && audit.teams.teamOf(one);
  const holdsLess = (other, holderOf) =>
    !hasWaitedLong &&
    hasNothing(audit, (one) => holderOf(one) === holderOf(other), time.now()) &&
    hasRunningJob(audit, (one) => holderOf(one) === holderOf(job), time.now());
  const goesFirst = (other) => {
    // Priority counts only within a team. A member's own limit may be what holds the other job.
    if (teamOf(other) !== teamOf(job)) return holdsLess(other, teamOf);
    if (ownerOf(other) === ownerOf(job)) return isAhead(other, job);
    if (teamOf(job)?.member_limits && other.record.waiting.reason === "limit") return false;
    return other.priority === job.priority ? holdsLess(other, ownerOf) : isAhead(other, job);
  };
  const isPassedOver = (other) =>
    isWaiting(other) &&
    other.record.waiting.reason !== "launching" &&
    other.record.attempts.length === 0 &&
    time.now() - other.queuedAt > NOTICED_MS &&
    isAlike(other) &&
    goesFirst(other);
  const passedOver = [...audit.unfinished].find(isPassedOver);
  if (!passedOver) return;
  // One pass writes its placements side by side.
  void time.sleep(NOTICED_MS / 2).then(() => {
    if (isPassedOver(passedOver) && !faults.excusesWaiting)
      audit.fail("late", `${job.record.id} overtook ${passedOver.record.id}, which asks for the same.`);
  });
}

/** Whether an owner or a team has held no room, and had no instance launched, for long enough that a pass knows it. */
const hasNothing = ({ world }, isTheirs, now) =>
  world.jobs.every((job) => {
    const { record } = job;
    const last = record?.attempts.at(-1);
    const hasRoom = last && !(Date.parse(last.closedAt) < now - NOTICED_MS);
    return !isTheirs(job) || !(hasRoom || record?.waiting?.reason === "launching");
  });

const hasRunningJob = ({ unfinished }, isTheirs, now) =>
  [...unfinished].some((job) => isTheirs(job) && job.record.state === "running" && job.queuedAt < now - NOTICED_MS);

/**
 * For each machine in service, the first job that it could ever hold, if it has the room for that job now. Whose turn it
 * is among owners depends on what each holds, so the machine must have room for each owner's first job. It must
 * also have room for each job that has been passed over for long, or for which room has stood idle, because such a job
 * goes ahead of its owner's older ones of the same priority.
 */
export function jobsWithRoom({ audit, time }, front) {
  const goesAhead = ({ queuedAt, record }) =>
    record.keepsRoomIdle || time.now() - Math.max(queuedAt, record.passedOverAt ?? Infinity) >= PASSED_OVER_MS;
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
    // By the manual, a busy host counts as able to hold any job that is no larger than its whole disk.
    const mostRoom = taken.has(host.name) ? { ...room, diskBytes: machine.diskSpace.totalBytes } : room;
    const able = front.filter(({ job, size }) => mayUse(job, machine) && !lacking(mostRoom, [size]));
    const firsts = able.filter(({ job }) => {
      const ownersFirst = able.find((other) => ownerOf(other.job) === ownerOf(job)).job;
      return job === ownersFirst || (goesAhead(job) && job.priority === ownersFirst.priority);
    });
    const hasRoomFor = ({ size }) => {
      const sureRoom = { ...room, diskBytes: size.diskBytes > 0 ? room.diskBytes - DISK_NOISE_BYTES : Infinity };
      return !lacking(sureRoom, [...(taken.get(host.name) ?? []), size]);
    };
    return firsts.length > 0 && firsts.every(hasRoomFor) ? { job: firsts[0].job, machine } : [];
  });
}

/** The first job that an instance could be launched for, if the fleet may grow and no launch is under way. */
export function jobOwedLaunch(world, front) {
  const { audit, cloud, ec2 } = world;
  const isBooting = ({ machine }) => !audit.hosts.get(machine.name)?.instance.readyAt;
  if (!cloud || front.length === 0 || ec2.alive.length >= cloud.max || ec2.alive.some(isBooting)) return undefined;
  return front.find(({ job, size }) => fitsSomeType(world, job, size))?.job;
}
