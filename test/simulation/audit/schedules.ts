// Each due time of a schedule makes one run or one recorded skip, and an outage is made up for by a single run.
import { decodeTime } from "ulid";
import { SECOND } from "../../../core/units.ts";
import { addJob } from "../users/jobs.ts";

const ON_TIME_MS = 10 * SECOND;

export class ScheduleAudit {
  constructor(world) {
    this.world = world;
  }

  sawSchedule(record) {
    const schedule = this.#named(record.name);
    const { faults } = this.world;
    if (record.skipped?.count > (schedule.skips ?? 0)) {
      const { record: last } = schedule.runs.at(-1) ?? {};
      const hadEnded = !last || Date.parse(last.finishedAt) < Date.parse(record.skipped.at);
      if (hadEnded) this.#fail("lost", schedule, "skipped a time although its last run had ended");
      const skippedAt = Date.parse(record.skipped.at);
      if (schedule.runs.some(({ id, period }) => period !== undefined && decodeTime(id) > skippedAt))
        this.#fail("wrongData", schedule, "skipped a time that a later run had already made up for");
      Object.assign(schedule, { skips: record.skipped.count, servedAt: this.world.time.now() });
      this.world.reached("schedule: time skipped");
    }
    if (record.starting?.request) schedule.triggeredId = record.starting.jobId;
    if (record.starting && schedule.diesAfterClaims && this.world.chance.happens(0.5)) faults.strikeNext("crash");
  }

  /** Gives the job that the record is of, which is added to the world when it is first written. */
  sawRun({ id, schedule: name }) {
    const { world } = this;
    if (world.audit.jobsById.has(id)) return world.audit.jobsById.get(id);
    const schedule = this.#named(name);
    const isTriggered = id === schedule.triggeredId;
    // An id has the time at which its due time was taken.
    const period = Math.floor(decodeTime(id) / schedule.periodMs);
    if (!isTriggered && schedule.runs.some((run) => run.period === period))
      this.#fail("startedTwice", schedule, `made a second run, ${id}, within one period`);
    if (isTriggered && schedule.runs.filter((run) => run.period === undefined).length >= schedule.triggers)
      this.#fail("startedTwice", schedule, "made two runs for one trigger");
    if (schedule.runs.some(({ record }) => !record.verdict))
      this.#fail("overcommitted", schedule, `made ${id} before its last run had ended`);
    if (decodeTime(id) > schedule.idleSince)
      this.#fail("wrongAttempts", schedule, `made ${id} while paused or removed`);
    const job = addJob(world, { ...schedule.traits, id, period: isTriggered ? undefined : period });
    world.audit.jobsById.set(id, job);
    schedule.runs.push(job);
    if (!isTriggered) schedule.servedAt = world.time.now();
    return job;
  }

  /** The states that must pass, each with how long it may last: see deadlines.ts. */
  *states() {
    const now = this.world.time.now();
    for (const { name, periodMs, activeSince, servedAt = 0 } of this.world.schedules) {
      const dueAt = now - (now % periodMs);
      if (activeSince < dueAt && servedAt < dueAt) yield [`${name} has had no run for its time ${dueAt}`, ON_TIME_MS];
    }
  }

  #named(name) {
    return this.world.schedules.find((schedule) => schedule.name === name);
  }

  #fail(kind, { name }, what) {
    this.world.audit.fail(kind, `The schedule ${name} ${what}.`);
  }
}
