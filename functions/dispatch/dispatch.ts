// One bounded pass over the queue. Its messages share one FIFO group, so passes do not overlap; if two ever do, the
// host's revision still keeps them from giving away the same room.
import type { Host } from "../../core/host.ts";
import { type Job, openAttempt } from "../../core/job.ts";
import { keptWaiting, placed, refused } from "../../core/lifecycle.ts";
import { batchSizes } from "../../core/limits.ts";
import { type Decision, type Placement, place } from "../../core/placement.ts";
import { reserveOrWithdraw } from "../attempts.ts";
import { inParallel } from "../in-parallel.ts";
import { dispatchMessage, type Services } from "../services.ts";

export interface QueueEvent {
  Records: { body: string }[];
}

export async function dispatch(services: Services, event: QueueEvent): Promise<void> {
  const { jobs, hosts, clock } = services;
  const hinted = event.Records.flatMap(({ body }) => dispatchMessage.parse(JSON.parse(body)).jobIds);
  // The index may not show a new job yet, so the hinted ones are read by key as well.
  const ahead = await jobs.inLane("queued", batchSizes.dispatchJobs);
  const queued = await jobs.getAll([...ahead.map(({ id }) => id), ...hinted]);
  if (queued.length === 0) return;

  const known = await hosts.all();
  const decisions = place(queued, known, clock.now());
  await Promise.all([
    inParallel(known, async (host) => {
      // One host's placements go in turn, since each is conditional on the revision that the last one left.
      let latest: Host | undefined = host;
      for (const { job, decision } of decisions) {
        if (decision.kind !== "place" || decision.placement.host !== host.name) continue;
        latest = await start(services, job, decision.placement, latest);
      }
    }),
    inParallel(decisions, ({ job, decision }) => tell(services, job, decision)),
  ]);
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
  await executions.start({ attemptId: attempt.id, generation: 1 });
  return reserved;
}

async function tell({ jobs, clock, log }: Services, job: Job, decision: Decision): Promise<void> {
  const change = (how: (latest: Job) => Job) => jobs.update(job.id, ifUnmoved(job, how), job);
  if (decision.kind === "wait") await change((latest) => keptWaiting(latest, decision.waiting, clock.now()));
  if (decision.kind === "refuse") {
    await change((latest) => refused(latest, decision.verdict, clock.now()));
    log.info("job refused", { jobId: job.id, reason: decision.verdict.reason });
  }
}

/** A decision is void if the job has been placed since it was read: it may have come back at another size. */
const ifUnmoved = (read: Job, change: (job: Job) => Job) => (latest: Job) =>
  latest.placements === read.placements ? change(latest) : latest;
