// A full check of one host: it makes the shim, the reservations and the job records agree, whatever was missed.
import { messageOf } from "../../core/errors.ts";
import { type Host, isBackingOffLogin, isIdle, isLeaving, isLost, withFailedDial } from "../../core/host/host.ts";
import { findAttempt, jobIdOf } from "../../core/job/job.ts";
import { inParallel } from "../in-parallel.ts";
import { evacuate, hasVanished } from "../instances/ending.ts";
import { isInstance } from "../instances/launch-record.ts";
import { afterDialling, beforeDialling, noteLinkDown } from "../instances/reconcile.ts";
import { willPass } from "../ports/passing-trouble.ts";
import { hasCloud, type Services, Unreachable } from "../ports/services.ts";
import { abandon, type Loss } from "./abandon.ts";
import { removeExpiredAttachKeys } from "./attach.ts";
import { enrol, retire } from "./enrolment.ts";
import { syncHost } from "./sync.ts";

export async function checkHost(services: Services, name: string): Promise<void> {
  try {
    await check(services, name);
  } catch (error) {
    if (willPass(error)) await noteLinkDown(services, name, messageOf(error));
    // The message is delivered again, and so an outage that lasts ends in the dead letters' alarm.
    throw error;
  }
}

async function check(services: Services, name: string): Promise<void> {
  const stored = await services.hosts.get(name);
  const found = isInstance(stored) && hasCloud(services) ? await beforeDialling(services, stored) : stored;
  const host = found && (await enrol(services, found));
  if (!host || (host.intent !== "evict" && isBackingOffLogin(host, services.clock.now()))) return;
  try {
    if (host.intent === "evict") {
      await lose(services, host, {
        message: `${name} was removed by force, under the job.`,
        evidence: { cause: "removed" },
      });
      if (!host.instance) await retire(services, name);
    } else if (isLeaving(host) && isIdle(host)) {
      if (!host.instance) await retire(services, name);
    } else if (!host.enrolment || host.enrolment.installed) {
      await reconcile(services, host);
      if (host.instance && hasCloud(services)) await afterDialling(services, host);
    }
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (!(isInstance(host) && hasCloud(services) && (await hasVanished(services, host))))
      await noteSilence(services, name, error);
  }
}

/** An SSH host may come back. An instance is not waited for. */
function lose(services: Services, host: Host, loss: Loss): Promise<void> {
  return host.instance && hasCloud(services)
    ? evacuate(services, host, loss)
    : abandon(services, host.name, Object.keys(host.reservations), loss);
}

async function reconcile(services: Services, host: Host): Promise<void> {
  // Records are read before the shim is, so an attempt that they call reported cannot be merely new to it.
  const reserved = await inParallel(Object.keys(host.reservations), async (attemptId) => {
    const job = await services.jobs.get(jobIdOf(attemptId));
    const attempt = findAttempt(job, attemptId);
    const isOpen = attempt?.verdict === null;
    if (!isOpen || job?.stopRequestedAt) await services.link.call(host, "stop", { attemptId, force: !isOpen });
    else if (host.instance?.noticeAt !== undefined) await services.link.call(host, "vacate", { attemptId });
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
    { message, evidence: { cause: "state" } },
  );
  await removeExpiredAttachKeys(services, host);
}

async function noteSilence(services: Services, name: string, { message: cause, fault }: Unreachable): Promise<void> {
  const host = await services.hosts.update(name, (before) =>
    withFailedDial(before, fault, cause, services.clock.now()),
  );
  const failedDials = host?.silence?.failedDials;
  services.log.warn("host does not answer", { host: name, failedDials, error: cause });
  if (!host || !isLost(host)) return;
  const message = `${name} failed ${failedDials} checks in a row, the last because ${cause}`;
  await lose(services, host, { message, evidence: { cause: "silence", failedDials } });
}
