// The one way in for a shim's news.

import { isDeepStrictEqual } from "node:util";
import { capacityOf, type Host, withoutReservations } from "../../core/host/host.ts";
import { withProblemNoted } from "../../core/host/recent-fault.ts";
import { findAttempt, type Job, jobIdOf } from "../../core/job/job.ts";
import { closed, reported } from "../../core/job/lifecycle.ts";
import { batchSizes } from "../../core/limits.ts";
import { planOf } from "../../core/protocol/plan.ts";
import { type Health, LEFTOVER, type Params, type Report, type Result } from "../../core/protocol/protocol.ts";
import { judge } from "../../core/verdict/judge.ts";
import { chargeAttempt } from "../costs/charges.ts";
import { inParallel } from "../in-parallel.ts";
import { answerAgain, publishAgain } from "../jobs/attempts.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";
import { storeLog } from "./logs.ts";
import { answerTransferRequests } from "./transfer-requests.ts";
import { discardUnfinishedOutputs } from "./unfinished-outputs.ts";

/**
 * Asks the host what has changed and records it. Every step can be repeated, and the shim forgets an attempt only
 * after the last of them, so a sync that dies halfway is made good by the next.
 */
export async function syncHost(services: Services, host: Host, since: Params<"sync">): Promise<Result<"sync">> {
  const { link, hosts, queues } = services;
  const news = await readNews(services, host, since);
  // One attempt's trouble must not keep the others' room from being released.
  const failures: unknown[] = [];
  // Where the control plane carries the bytes, transfer requests take long, and local mode runs them apart.
  if (news.hasErrands && "form" in services.blobs.forHosts)
    await answerTransferRequests(services, host, 0).catch((error) => failures.push(error));
  const states = await inParallel(news.reports, (report) =>
    applyReport(services, host, report)
      .catch(skipUnreadable(services))
      .catch((error) => void failures.push(error)),
  );
  const released = news.reports.filter((_, index) => states[index] === "over").map(({ attemptId }) => attemptId);

  const health = states.includes("stray") ? withStrays(news.health) : news.health;
  let changed = false;
  await hosts.update(host.name, (before) => {
    changed = !!before.silence || released.some((id) => id in before.reservations) || differs(before.health, health);
    const now = services.clock.now();
    const after = changed ? { ...withoutReservations(before, released, now), health, silence: undefined } : before;
    return withProblemNoted(after, health, now);
  });
  if (changed) await queues.dispatch({ hosts: [host.name] });
  await inParallel(released, (attemptId) => link.call(host, "forget", { attemptId }));
  if (failures.length > 0) throw failures[0];
  return news;
}

/** The cursor is the first page's, so that the next sync tells of whatever has changed while the pages were being read. */
async function readNews({ link }: Services, host: Host, since: Params<"sync">): Promise<Result<"sync">> {
  const read = (after?: string) =>
    link.call(host, "sync", { ...since, page: { maxBytes: batchSizes.reportBytes, after } });
  let news = await read();
  while (news.next) {
    const { reports, next, health } = await read(news.next);
    news = { ...news, reports: [...news.reports, ...reports], next, health };
  }
  return news;
}

/** An attempt is `over` when it is closed and dead, and a `stray` when it is closed and may still be running. */
async function applyReport(services: Services, host: Host, report: Report): Promise<"open" | "stray" | "over"> {
  const { attemptId } = report;
  let job = await services.jobs.get(jobIdOf(attemptId));
  const attempt = findAttempt(job, attemptId);
  if (attempt?.verdict === null) {
    // The log goes first, so that it is complete by the time that the job is final.
    await storeLog(services, host, report);
    job = await changeJob(
      services,
      jobIdOf(attemptId),
      (latest) => withReport(latest, report, services.clock.now()),
      job,
    );
    if (report.stage !== "ended") return "open";
  } else {
    await answerAgain(services, attempt);
    if (report.dead) await publishAgain(services, job, attemptId);
    if (report.stage !== "ended") {
      services.log.info("closed attempt still runs", { host: host.name, attemptId });
      await services.link.call(host, "stop", { attemptId, force: true });
    } else if (report.evidence.outputs.length > 0) {
      // A host that was given up for lost may have gone on storing outputs.
      await discardUnfinishedOutputs(services, job, attemptId);
    }
  }
  if (!report.dead) return "stray";
  await chargeAttempt(services, job, attemptId);
  return "over";
}

function withReport(job: Job, report: Report, now: number): Job {
  const attempt = findAttempt(job, report.attemptId);
  const next = reported(job, report);
  if (!attempt || report.stage !== "ended") return next;
  const verdict = judge({
    plan: planOf(job, attempt),
    policy: job.spec,
    evidence: report.evidence,
    isHalted: attempt.node?.isHalted,
    stoppedFor: job.stoppedFor,
  });
  return closed(next, attempt.id, verdict, now);
}

const withStrays = (health: Health): Health => ({
  ...health,
  problem: health.problem ?? { kind: "leftover", message: LEFTOVER },
});

/** Free space never stands still, so only a real move in it is worth a write. */
function differs(before: Health | undefined, after: Health): boolean {
  if (!before) return true;
  const hasMoved = (bytesOf: (health: Health) => number) =>
    Math.abs(bytesOf(after) - bytesOf(before)) > bytesOf(before) * 0.02;
  const rest = (health: Health) => ({ ...health, disk: undefined, reservedBytesWritten: undefined });
  return (
    hasMoved(({ disk }) => disk.freeBytes) ||
    hasMoved((health) => capacityOf(health).diskBytes) ||
    !isDeepStrictEqual(rest(before), rest(after))
  );
}
