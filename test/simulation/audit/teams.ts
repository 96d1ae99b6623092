// No team holds more than its limits allow, or starts a job once its budget is used up. No job waits for either needlessly.
import { GiB, HOUR, MINUTE } from "../../../core/units.ts";
import { CATALOGUE } from "../aws/ec2.ts";
import { dueAttempt } from "./attempts.ts";

/** Each sweep adds up what has been spent, and a pass then reads that. */
const BUDGET_LAG_MS = 2 * MINUTE;

const sizeOf = ({ cpus, memoryBytes, gpus }) => ({
  cpu: cpus,
  memory: memoryBytes / GiB,
  gpu: gpus.length ?? gpus,
  jobs: 1,
});

/** The first of the limits that these sizes together are over. */
const limitPassed = (limits = {}, sizes) =>
  Object.keys(limits).find((name) => sizes.reduce((sum, size) => sum + size[name], 0) > limits[name] + 1e-9);

/** Two minutes for an unused hold to lapse, and one more for the sweep that finds it so. */
const LOST_LAUNCH_MS = 3 * MINUTE;

export class TeamAudit {
  /** The teams' files, by name. */
  applied = new Map();
  changing = new Set();

  constructor(world) {
    this.world = world;
  }

  teamOf({ record }) {
    return [...this.applied.values()].find(({ members }) => members.includes(record.owner));
  }

  /** `job` has just been given a host. */
  sawPlacement(job) {
    const team = this.teamOf(job);
    if (job.record.team !== team?.name) this.#fail("wrongData", `${job.record.id} is in the team ${job.record.team}.`);
    if (!team) return;
    this.#checkLimits(team, job, (other) => this.#roomOf(other));
    if (this.#hasSpent(team, this.world.time.now() - BUDGET_LAG_MS) && !this.world.faults.excusesDelay)
      this.#fail("overcommitted", `${job.record.id} was placed after ${team.name} had used its budget up.`);
  }

  /** An instance has just been launched for these jobs. */
  sawLaunch(jobIds) {
    for (const job of [...this.world.audit.unfinished].filter(({ record }) => jobIds.includes(record.id))) {
      const team = this.teamOf(job);
      if (team) this.#checkLimits(team, job, (other) => this.#roomOf(other) ?? this.#launchOf(other));
    }
  }

  sawWait(job) {
    const { waiting, placements } = job.record;
    const { reason } = waiting;
    if (job.launch?.placements === placements) job.launch.lostAt ??= this.world.time.now();
    if (reason === "launching") job.launch = { placements };
    if (reason === "limit" || reason === "budget") this.world.reached(`wait: ${reason}`);
    const team = this.teamOf(job);
    if (reason === "budget" && !this.#hasSpent(team, this.world.time.now()) && !this.changing.has(team.name))
      this.#fail("late", `${job.record.id} waits for a budget that is not used up.`);
  }

  /**
   * Gives the function that says whether a job's team may be holding it back. When a limit holds one job, the rest of that
   * limit may be kept for it.
   */
  heldBack(waiting) {
    const isHeld = (job) => {
      const team = this.teamOf(job);
      if (!team) return false;
      if (this.#hasSpent(team, this.world.time.now())) return true;
      const isStarting = (other) =>
        other === job || other.record.waiting?.reason === "launching" || this.#hasJustLostLaunch(other);
      const heldBy = (other) =>
        this.#roomOf(other) ?? (isStarting(other) ? this.#needOf(other) : this.#launchOf(other));
      return !!this.#passedBy(team, job, heldBy);
    };
    const teams = new Set(this.applied.size > 0 ? waiting.filter(isHeld).map((job) => this.teamOf(job)) : []);
    return (job) => teams.has(this.teamOf(job));
  }

  #checkLimits(team, job, heldBy) {
    const passed = this.#passedBy(team, job, heldBy);
    if (passed)
      this.#fail("overcommitted", `With ${job.record.id}, the team ${team.name} is over its limit on ${passed}.`);
  }

  #passedBy(team, { record }, heldBy) {
    const ofTeam = [...this.world.audit.unfinished].filter((other) => this.teamOf(other) === team);
    const ofMember = ofTeam.filter((other) => other.record.owner === record.owner);
    const sizesOf = (jobs) => jobs.flatMap((other) => heldBy(other) ?? []);
    return limitPassed(team.limits, sizesOf(ofTeam)) ?? limitPassed(team.member_limits, sizesOf(ofMember));
  }

  #roomOf({ record }) {
    const attempt = record.attempts.at(-1);
    return attempt && !attempt.verdict ? sizeOf(attempt.reserved) : undefined;
  }

  #needOf(job) {
    const due = dueAttempt(this.world, job);
    return due && sizeOf(due.size);
  }

  /** By the manual, a job whose launch has come to nothing, or has gone to another job, still counts for a while. */
  #hasJustLostLaunch({ launch, record }) {
    return launch?.placements === record.placements && this.world.time.now() - launch.lostAt < LOST_LAUNCH_MS;
  }

  /** What the job will take, if an instance is booting for its next attempt. */
  #launchOf(job) {
    const { id, attempts } = job.record;
    const placedAt = Date.parse(attempts.at(-1)?.placedAt ?? 0);
    const isFor = ({ intent, instance }) =>
      intent === "serve" && instance?.jobIds.includes(id) && !instance.readyAt && instance.claimedAt > placedAt;
    return [...this.world.audit.hosts.values()].some(isFor) ? this.#needOf(job) : undefined;
  }

  /** A run with a budget has one team and lasts less than a day, and each of its attempts takes a whole instance. */
  #hasSpent({ name, budget }, time) {
    if (!budget || this.changing.has(name)) return false;
    const costOf = ({ instance, placedAt, closedAt }) => {
      const hours = (Math.min(time, closedAt ? Date.parse(closedAt) : time) - Date.parse(placedAt)) / HOUR;
      return CATALOGUE.types.find((type) => type.name === instance.type).price * Math.max(0, hours);
    };
    const attempts = this.world.jobs.flatMap(({ record }) => record?.attempts ?? []);
    return attempts.reduce((sum, attempt) => sum + costOf(attempt), 0) >= budget.monthly;
  }

  #fail(kind, what) {
    this.world.audit.fail(kind, what);
  }
}
