// A full check of one host: it makes the shim, the reservations and the job records agree, whatever was missed.
import {
  type Host,
  isIdle,
  isLeaving,
  isLost,
  isShunned,
  withFailedDial,
  withoutReservations,
} from "../../core/host.ts";
import { findAttempt, type Job, jobIdOf } from "../../core/job.ts";
import { RETRY_INTERRUPTIONS } from "../../core/judge/faults.ts";
import { closed } from "../../core/lifecycle.ts";
import { phaseOf } from "../../core/outcome.ts";
import { verdictOf } from "../../core/verdict.ts";
import { changeAttempt } from "../attempts.ts";
import { inParallel } from "../in-parallel.ts";
import { type Services, Unreachable } from "../services.ts";
import { enrol, retire } from "./enrolment.ts";
import { dismissGuests } from "./guests.ts";
import { syncHost } from "./sync.ts";

export async function checkHost(services: Services, name: string): Promise<void> {
  const found = await services.hosts.get(name);
  const host = found && (await enrol(services, found));
  if (!host || (host.intent !== "evict" && isShunned(host, services.clock.now()))) return;
  try {
    if (host.intent === "evict") {
      await abandon(services, name, Object.keys(host.reservations), `${name} was removed by force, under the job.`, {
        cause: "removed",
      });
    }
    if (isLeaving(host) && (isIdle(host) || host.intent === "evict")) await retire(services, name);
    else if (!host.enrolment || host.enrolment.installed) await reconcile(services, host);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    await noteSilence(services, name, error);
  }
}

async function reconcile(services: Services, host: Host): Promise<void> {
  // Records are read before the shim is, so an attempt that they call reported cannot be merely new to it.
  const reserved = await inParallel(Object.keys(host.reservations), async (attemptId) => {
    const job = await services.jobs.get(jobIdOf(attemptId));
    const attempt = findAttempt(job, attemptId);
    const isOpen = attempt?.verdict === null;
    if (!isOpen || job?.stopRequestedAt) await services.link.call(host, "stop", { attemptId, force: !isOpen });
    return { attemptId, expected: !isOpen || attempt.seq > 0 };
  });
  const { reports } = await syncHost(services, host, { cursor: 0, waitMs: 0 });
  const known = new Set(reports.map(({ attemptId }) => attemptId));
  const vanished = reserved.filter(({ attemptId, expected }) => expected && !known.has(attemptId));
  const message = `The shim on ${host.name} no longer knows the job: its state was deleted.`;
  await abandon(
    services,
    host.name,
    vanished.map(({ attemptId }) => attemptId),
    message,
    { cause: "state" },
  );
  await dismissGuests(services, host);
}

async function noteSilence(services: Services, name: string, { message: cause, fault }: Unreachable): Promise<void> {
  const host = await services.hosts.update(name, (before) =>
    withFailedDial(before, fault, cause, services.clock.now()),
  );
  const failedDials = host?.silence?.failedDials;
  services.log.warn("host does not answer", { host: name, failedDials, error: cause });
  if (!host || !isLost(host)) return;
  const message = `${name} failed ${failedDials} checks in a row, the last because ${cause}`;
  await abandon(services, name, Object.keys(host.reservations), message, { cause: "silence", failedDials });
}

/** Closes those of the attempts that are open as `host_lost`, and frees the room of them all. */
async function abandon(
  services: Services,
  name: string,
  attemptIds: string[],
  message: string,
  evidence: { cause: string; failedDials?: number },
): Promise<void> {
  if (attemptIds.length === 0) return;
  const lose = (job: Job, attemptId: string) => {
    const attempt = findAttempt(job, attemptId);
    if (!attempt) return job;
    const verdict = verdictOf("host_lost", phaseOf(attempt), message, { hint: RETRY_INTERRUPTIONS, evidence });
    return closed(job, attemptId, verdict, services.clock.now());
  };
  await inParallel(attemptIds, (attemptId) => changeAttempt(services, attemptId, (job) => lose(job, attemptId)));
  await services.hosts.update(name, (host) => withoutReservations(host, attemptIds));
  await services.queues.dispatch({ jobIds: [] });
}
