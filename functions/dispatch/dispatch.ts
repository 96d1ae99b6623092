// One bounded pass over the queue. Its messages share one FIFO group, so passes do not overlap; if two ever do, the
// host's revision still keeps them from giving away the same room.
import pLimit from "p-limit";
import { shortOf } from "../../core/cloud/waits.ts";
import { type Host, isBooting, isLeaving, outOfService } from "../../core/host.ts";
import { type Job, openAttempt } from "../../core/job.ts";
import { keptWaiting, placed, refused } from "../../core/lifecycle.ts";
import { batchSizes, cloudPatience } from "../../core/limits.ts";
import { type Decision, type Placement, planPass } from "../../core/placement.ts";
import { SECOND } from "../../core/units.ts";
import { reserveOrWithdraw } from "../attempts.ts";
import { instanceKey } from "../cloud/instance-key.ts";
import { launch } from "../cloud/launch.ts";
import { survey } from "../cloud/survey.ts";
import { inParallel } from "../in-parallel.ts";
import { dispatchMessage, hasCloud, type Services } from "../services.ts";

export interface QueueEvent {
  Records: { body: string }[];
}

export async function dispatch(services: Services, event: QueueEvent): Promise<void> {
  const hinted = event.Records.flatMap(({ body }) => dispatchMessage.parse(JSON.parse(body)).jobIds);
  const deadline = services.clock.now() + cloudPatience.launchingMs;
  // An offer that fails has been ruled out by the next round, which so tries the one after it.
  while ((await round(services, hinted, deadline)) === "again" && services.clock.now() < deadline);
}

async function round(services: Services, hinted: string[], deadline: number): Promise<"again" | "done"> {
  const { jobs, clock } = services;
  // The index may not show a new job yet, so the hinted ones are read by key as well.
  const ahead = await jobs.inLane("queued", batchSizes.dispatchJobs);
  const queued = await jobs.getAll([...ahead.map(({ id }) => id), ...hinted]);
  if (queued.length === 0 && !services.cloud) return "done";

  const { hosts, cloud } = await survey(services);
  const settled = hosts.filter((host) => host.intent === "serve" && !isBooting(host));
  if (settled.length > 0) services.measure("UnhealthyHosts", settled.filter(outOfService).length);
  const { decisions, launches, endings } = planPass(queued, hosts, cloud, clock.now());
  await Promise.all([
    inParallel(hosts, async (host) => {
      // One host's placements go in turn, since each is conditional on the revision that the last one left.
      let latest: Host | undefined = host;
      for (const { job, decision } of decisions) {
        if (decision.kind !== "place" || decision.placement.host !== host.name) continue;
        latest = await start(services, job, decision.placement, latest);
      }
    }),
    inParallel(decisions, ({ job, decision }) => tell(services, job, decision)),
    inParallel(endings, (host) => end(services, host)),
  ]);
  if (!cloud || !hasCloud(services) || launches.length === 0) return "done";

  const key = await instanceKey(services, cloud.ledger);
  const inTurn = pLimit(cloudPatience.launchBurst);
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

async function tell({ jobs, clock, log, measure }: Services, job: Job, decision: Decision): Promise<void> {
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
