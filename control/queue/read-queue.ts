// The part of the queue that one dispatch pass reads: the front of each lane, and the jobs that its hints name.
import type { Job } from "../../core/job/job.ts";
import { batchSizes } from "../../core/limits.ts";
import type { Decided } from "../../core/queue/decision.ts";
import { holdsLikeJobs, laneOf } from "../../core/queue/lane.ts";
import { withWaitOf } from "../../core/queue/lane-wait.ts";
import type { Latecomer } from "../../core/queue/latecomers.ts";
import { waitsThatNeedNoWrite } from "../../core/queue/shared-reason.ts";
import { partitionOf } from "../../core/stack/table.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import type { LaneFront } from "../ports/store.ts";
import { skipUnreadable } from "../unreadable.ts";

const { laneDepth, frontJobs } = batchSizes;

export class QueueFront {
  /** The jobs that may be placed. */
  jobs: Job[] = [];
  latecomers: Latecomer[] = [];
  readonly #services: Services;
  readonly #hinted: string[];
  readonly #isFresh: boolean;
  readonly #lanes = new Map<string, LaneFront>();
  /** The queued jobs that have been read, by id. */
  readonly #read = new Map<string, Job>();

  /** Unless `isFresh`, a record that the index shows to be unchanged is taken from this process's memory. */
  constructor(services: Services, hinted: string[], isFresh: boolean) {
    this.#services = services;
    this.#hinted = hinted;
    this.#isFresh = isFresh;
  }

  async read(): Promise<void> {
    const fronts = await this.#services.jobs.lanes.fronts(laneDepth.first);
    const depth = Math.ceil(frontJobs / fronts.length);
    await this.#readJobs(
      fronts.map(({ lane, entries, hasMore }) => ({
        lane,
        entries: entries.slice(0, depth),
        hasMore: hasMore || entries.length > depth,
      })),
    );
  }

  /** Reads on in each lane that has not had its "no". Gives false if there is none that a pass may read further. */
  async readDeeper(decisions: Decided[]): Promise<boolean> {
    const lanes = this.unansweredLanes(decisions).filter(({ entries }) => entries.length < laneDepth.most);
    if (lanes.length === 0 || this.#read.size >= batchSizes.passJobs) return false;
    const depthFor = ({ entries }: LaneFront) => Math.min(4 * entries.length, laneDepth.most);
    await this.#readJobs(await inParallel(lanes, (one) => this.#services.jobs.lanes.front(one.lane, depthFor(one))));
    return true;
  }

  /**
   * A host that was added after a job had joined its lane may hold that job, and not those at the front. So where a lane
   * leaves a host idle, the jobs further back are looked at as latecomers again.
   */
  async lookForSmallerJobs(decisions: Decided[]): Promise<void> {
    const { jobs } = this.#services;
    const wasteful = decisions.flatMap(({ job, decision }) =>
      decision.kind === "wait" && decision.leavesHostIdle ? laneOf(job) : [],
    );
    for (const lane of new Set(wasteful)) {
      const front = this.#lanes.get(lane);
      const firstInLane = front?.hasMore && this.#firstOf(front);
      if (!firstInLane || this.latecomers.length >= batchSizes.passJobs) continue;
      const { entries } = await jobs.lanes.front(lane, laneDepth.most);
      const unread = entries.flatMap(({ id }) => (this.#read.has(id) ? [] : id));
      for (const job of await jobs.getAll(unread, skipUnreadable(this.#services)))
        this.latecomers.push({ job, firstInLane });
    }
  }

  /** The lanes with more jobs, whose last job that was read got what it wanted: a host, a launch or a verdict. */
  unansweredLanes(decisions: Decided[]): LaneFront[] {
    const byJob = new Map(decisions.map(({ job, decision }) => [job.id, decision]));
    const mustWait = (id: string) => {
      const decision = byJob.get(id);
      // A job that has no decision is sitting out a pause.
      return !decision || (decision.kind === "wait" && decision.waiting.reason !== "launching");
    };
    return [...this.#lanes.values()].filter(({ entries, hasMore }) => {
      const last = entries.findLast(({ id }) => this.#read.has(id));
      return hasMore && !(last && mustWait(last.id));
    });
  }

  /** A lane's first job holds the time since when the lane has waited, so it is the last to be ended for that. */
  withoutEarlyRefusals(decisions: Decided[]): Decided[] {
    const firstIds = new Set(this.unansweredLanes(decisions).map((front) => this.#firstOf(front)?.id));
    return decisions.filter(
      ({ job, decision }) =>
        !(firstIds.has(job.id) && decision.kind === "refuse" && decision.verdict.reason === "no_capacity"),
    );
  }

  /** The ids of the jobs that wait for room in a long lane, where another job stores that reason for them. */
  jobsThatShareReason(decisions: Decided[]): Set<string> {
    const byJob = new Map(decisions.map(({ job, decision }) => [job.id, decision]));
    const decidedFor = ({ id }: { id: string }): Decided[] => {
      const [job, decision] = [this.#read.get(id), byJob.get(id)];
      return job && decision ? [{ job, decision }] : [];
    };
    const longLanes = [...this.#lanes.values()].filter(({ lane, hasMore }) => hasMore && holdsLikeJobs(lane));
    return new Set(longLanes.flatMap(({ entries }) => waitsThatNeedNoWrite(entries.flatMap(decidedFor))));
  }

  async #readJobs(fronts: LaneFront[]): Promise<void> {
    const { jobs, clock } = this.#services;
    const isFirstRead = this.#lanes.size === 0;
    for (const front of fronts) this.#lanes.set(front.lane, front);
    const entries = [...this.#lanes.values()].flatMap((front) => front.entries);
    const listed = [...entries, ...(isFirstRead ? this.#hinted.map((id) => ({ id })) : [])];
    const unread = listed.flatMap(({ id }) => (this.#read.has(id) ? [] : id));
    const skip = skipUnreadable(this.#services);
    for (const job of await (this.#isFresh ? jobs.getAll(unread, skip) : jobs.getListed(listed, skip))) {
      if (partitionOf(job) === "queued") this.#read.set(job.id, job);
      else this.#read.delete(job.id);
    }

    const firstJobs = new Map<string, Job | undefined>();
    for (const front of this.#lanes.values()) {
      const first = holdsLikeJobs(front.lane) ? this.#firstOf(front) : undefined;
      for (const { id } of front.entries) firstJobs.set(id, first);
    }
    [this.jobs, this.latecomers] = [[], []];
    for (const job of this.#read.values()) {
      // A job whose pause is over is listed among the paused ones, and has yet to join its lane.
      const first = firstJobs.get(job.id);
      const farAhead = first ? undefined : this.#firstIfFarAhead(job);
      if (farAhead) this.latecomers.push({ job, firstInLane: farAhead });
      else this.jobs.push(first ? withWaitOf(job, first, clock.now()) : job);
    }
  }

  /** The first job of this job's lane, if jobs that have not been read stand between the two. */
  #firstIfFarAhead(job: Job): Job | undefined {
    const front = this.#lanes.get(laneOf(job));
    return front?.hasMore && front.entries.every(({ id }) => id < job.id) ? this.#firstOf(front) : undefined;
  }

  #firstOf({ entries }: LaneFront): Job | undefined {
    return entries.map(({ id }) => this.#read.get(id)).find((first) => first !== undefined);
  }
}
