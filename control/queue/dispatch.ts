// One bounded pass over the queue. Its messages share one FIFO group, so passes do not overlap; if two ever do, the
// host's revision still keeps them from giving away the same room.
import pLimit from "p-limit";
import { shortOf } from "../../core/capacity/launch-history.ts";
import { type Host, isBooting, isLeaving, outOfService } from "../../core/host/host.ts";
import { type Job, openAttempt, type Waiting } from "../../core/job/job.ts";
import { keptWaiting, placed, refused } from "../../core/job/lifecycle.ts";
import { batchSizes, cloudTimeouts } from "../../core/limits.ts";
import type { Decision, Placement } from "../../core/queue/decision.ts";
import { type Pass, planPass } from "../../core/queue/placement.ts";
import { SECOND } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import { instanceKey } from "../instances/instance-key.ts";
import { freeSlots, launch } from "../instances/launch.ts";
import { reserveOrWithdraw } from "../jobs/attempts.ts";
import { dispatchMessage, hasCloud, type Services } from "../ports/services.ts";
import { readHosts } from "./read-hosts.ts";

export interface QueueEvent {
  Records: { body: string }[];
}

interface Hints {
  jobIds: string[];
  /** Absent if every record is to be read afresh. */
  hosts?: string[];
}

export async function dispatch(services: Services, event: QueueEvent): Promise<void> {
  const messages = event.Records.map(({ body }) => dispatchMessage.parse(JSON.parse(body)));
  const jobIds = messages.flatMap((message) => message.jobIds ?? []);
  const deadline = services.clock.now() + cloudTimeouts.launchingMs;
  let result = await round(services, { jobIds, hosts: messages.flatMap(({ hosts }) => hosts ?? []) }, deadline);
  if (result === "stale") result = await round(services, { jobIds }, deadline);
  // An offer that fails has been ruled out by the next round, which so tries the one after it.
  while (result === "again" && services.clock.now() < deadline) result = await round(services, { jobIds }, deadline);
}

async function queuedJobs({ jobs }: Services, { jobIds, hosts }: Hints): Promise<Job[]> {
  const listed = [...(await jobs.inLane("queued", batchSizes.dispatchJobs)), ...jobIds.map((id) => ({ id }))];
  return hosts ? jobs.getListed(listed) : jobs.getAll(listed.map(({ id }) => id));
}

async function round(services: Services, hints: Hints, deadline: number): Promise<"stale" | "again" | "done"> {
  const { clock } = services;
  const queue = queuedJobs(services, hints);
  // With no instances to end or keep warm, an empty queue leaves nothing to do.
  if (!services.cloud && (await queue).length === 0) return "done";
  const [queued, { hosts, cloud }] = await Promise.all([queue, readHosts(services, hints.hosts)]);
  if (cloud && hasCloud(services)) cloud.ledger = await freeSlots(services, cloud.ledger, hosts);
  const settled = hosts.filter((host) => host.intent === "serve" && !isBooting(host));
  if (settled.length > 0) services.measure("UnhealthyHosts", settled.filter(outOfService).length);
  const { decisions, launches, endings } = planPass(queued, hosts, cloud, clock.now());
  // Neither a refusal nor a launch is conditional on any host, so neither rests on a record that was only remembered.
  const isIrrevocable = launches.length > 0 || decisions.some(({ decision }) => decision.kind === "refuse");
  if (hints.hosts && isIrrevocable) return "stale";

  const placements = decisions.flatMap(({ job, decision }) => (decision.kind === "place" ? { job, ...decision } : []));
  const taking = new Set(placements.map(({ placement }) => placement.host));
  let isWithdrawn = false;
  await Promise.all([
    inParallel(
      hosts.filter(({ name }) => taking.has(name)),
      async (host) => {
        // One host's placements go in turn, since each is conditional on the revision that the last one left.
        let latest: Host | undefined = host;
        for (const { job, placement } of placements.filter(({ placement }) => placement.host === host.name)) {
          latest = await start(services, job, placement, latest);
          isWithdrawn ||= !latest;
        }
      },
    ),
    inParallel(worthRecording(decisions, hints), ({ job, decision }) => recordDecision(services, job, decision)),
    inParallel(endings, (host) => end(services, host)),
  ]);
  if (!cloud || !hasCloud(services) || launches.length === 0) return isWithdrawn ? "stale" : "done";

  const key = await instanceKey(services, cloud.ledger);
  const inTurn = pLimit(cloudTimeouts.launchBurst);
  const results = await inParallel(launches, (plan) =>
    inTurn(() => clock.now() >= deadline || launch(services, plan, key)),
  );
  return results.includes(false) ? "again" : "done";
}

/** Conditional on the revision that was found idle. From then on no room can be reserved on it. */
async function end({ hosts, queues, log }: Services, found: Host): Promise<void> {
  const leave = (host: Host): Host => (host.revision === found.revision ? { ...host, intent: "remove" } : host);
  const after = await hosts.update(found.name, leave, found);
  if (!after || !isLeaving(after)) return;
  log.info("instance no longer needed", { host: found.name });
  await queues.check({ hosts: [found.name] });
}

/** The attempt is written first: a reservation that names no attempt would have nobody to release it. */
async function start(services: Services, job: Job, placement: Placement, host?: Host): Promise<Host | undefined> {
  const { jobs, executions, clock, log } = services;
  const after = await jobs.update(
    job.id,
    ifUnmoved(job, (latest) => placed(latest, placement, clock.now())),
    job,
  );
  const attempt = after && openAttempt(after);
  if (!attempt || attempt.host !== placement.host) return host;
  const reserved = await reserveOrWithdraw(services, attempt, host);
  if (!reserved) return undefined;
  log.info("attempt placed", { jobId: job.id, attemptId: attempt.id, host: attempt.host });
  if (attempt.number === 1) services.measure("QueueWait", (clock.now() - Date.parse(job.submittedAt)) / SECOND);
  await executions.start({ attemptId: attempt.id, generation: 1 });
  return reserved;
}

/**
 * The numbers in "waiting for room" move with every pass. In a long queue they are brought up to date only when the job
 * is hinted, as the sweep does each minute.
 */
function worthRecording(decisions: Pass["decisions"], { jobIds }: Hints): Pass["decisions"] {
  if (decisions.length <= batchSizes.shortQueue) return decisions;
  const isForRoom = (waiting: Waiting | null) => waiting?.reason === "busy" || waiting?.reason === "behind";
  return decisions.filter(
    ({ job, decision }) =>
      decision.kind !== "wait" || !isForRoom(decision.waiting) || !isForRoom(job.waiting) || jobIds.includes(job.id),
  );
}

async function recordDecision({ jobs, clock, log, measure }: Services, job: Job, decision: Decision): Promise<void> {
  const change = (how: (latest: Job) => Job) => jobs.update(job.id, ifUnmoved(job, how), job);
  if (decision.kind === "wait") {
    const { waiting, fault } = decision;
    await change((latest) => keptWaiting(fault ? shortOf(latest, fault, clock.now()) : latest, waiting, clock.now()));
  }
  if (decision.kind === "refuse") {
    await change((latest) => refused(latest, decision.verdict, clock.now()));
    measure("Verdicts", 1, { reason: decision.verdict.reason });
    log.info("job refused", { jobId: job.id, reason: decision.verdict.reason });
  }
}

/** A decision is void if the job has been placed since it was read: it may have come back at another size. */
const ifUnmoved = (read: Job, change: (job: Job) => Job) => (latest: Job) =>
  latest.placements === read.placements ? change(latest) : latest;
