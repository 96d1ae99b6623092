// Puts the shim on an SSH host, keeps it up to date, and takes it off again. Checks of one host can overlap, so each
// of these is done under a lease on the host's record.

import { messageOf } from "../../core/errors.ts";
import { type Host, hasPinnedKeys, isBooting, isLeaving, latestAccess, withEnrolment } from "../../core/host/host.ts";
import { isEnrolmentDue } from "../../core/host/next-action.ts";
import { cloudTimeouts, timeouts } from "../../core/limits.ts";
import { willPass } from "../ports/passing-trouble.ts";
import { type Services, Unreachable } from "../ports/services.ts";
import { dropUnusedKeys, keysOf } from "./keys.ts";
import { syncHost } from "./sync.ts";

/** Changes the host, unless the lease has been taken away since. Returns it only if it has not. */
type Lease = (change: (host: Host) => Host) => Promise<Host | undefined>;

async function takeLease(
  { hosts, clock }: Services,
  name: string,
  wanted: (host: Host) => boolean,
  forMs: number = timeouts.enrolmentLeaseMs,
) {
  // The fraction tells this lease from one taken in the same millisecond.
  const leasedUntil = clock.now() + forMs + Math.random();
  const isOurs = (host: Host | undefined) => host?.enrolment?.leasedUntil === leasedUntil;
  const lease: Lease = async (change) => {
    let held = false;
    const after = await hosts.update(name, (host) => {
      held = isOurs(host);
      return held ? change(host) : host;
    });
    return held ? after : undefined;
  };
  const isFree = ({ enrolment, intent }: Host) => intent === "evict" || clock.now() >= (enrolment?.leasedUntil ?? 0);
  const host = await hosts.update(name, (latest) =>
    isFree(latest) && wanted(latest) ? withEnrolment(latest, { leasedUntil }) : latest,
  );
  return host && isOurs(host) ? { host, lease } : undefined;
}

/** Installs the shim if that is due and nobody else is at it. Returns the host as it then is. */
export async function enrol(services: Services, found: Host): Promise<Host | undefined> {
  const { hosts, link, clock, log } = services;
  const isDue = (host: Host) => isEnrolmentDue(host, link.shimBuild, clock.now());
  const taken = await takeLease(services, found.name, isDue, isBooting(found) ? cloudTimeouts.bootLeaseMs : undefined);
  if (!taken) return found;

  const end = (result: Partial<Host["enrolment"]>) =>
    taken.lease((host) => withEnrolment(host, { ...result, requested: false, leasedUntil: 0 }));
  try {
    const wanted = await met(services, taken.host, taken.lease);
    if (wanted) await link.install({ ...wanted, ssh: latestAccess(wanted) });
    const host = await taken.lease((latest) => ({
      ...withEnrolment(latest, { pending: undefined }),
      ssh: latestAccess(latest),
    }));
    if (host) {
      // A host that has been away may hold jobs that were given up, so its first news is heard in full.
      await syncHost(services, host, { cursor: 0, waitMs: 0 });
      await end({ installed: link.shimBuild, error: undefined, isErrorOurs: undefined });
      const replacedKeys = keysOf([taken.host]).filter((path) => !keysOf([host]).includes(path));
      if (replacedKeys.length > 0) await dropUnusedKeys(services, replacedKeys);
      log.info("host enrolled", { host: host.name });
    }
  } catch (error) {
    if (willPass(error)) {
      // That says nothing about the host, so its enrolment stays due, and has no error.
      await taken.lease((host) => withEnrolment(host, { leasedUntil: 0 }));
      throw error;
    }
    const isHosts = error instanceof Unreachable;
    log[isHosts ? "warn" : "error"]("host not enrolled", { host: found.name, error: isHosts ? error.message : error });
    await end({
      notBefore: clock.now() + (isBooting(found) ? cloudTimeouts.bootRedialMs : timeouts.enrolAgainMs),
      error: `${isHosts ? "" : "Berth failed: "}${messageOf(error)}`,
      isErrorOurs: !isHosts || error.fault === "ours",
    });
  }
  if (!isBooting(found)) await services.queues.dispatch({ hosts: [found.name] });
  return hosts.get(found.name);
}

/** The host with a key on record for every hop of its latest settings, as it must have before anything is sent. */
async function met({ link }: Services, host: Host, lease: Lease): Promise<Host | undefined> {
  const access = latestAccess(host);
  if (!access || hasPinnedKeys({ ...host, ssh: access })) return host;
  const shown = await link.meet({ ...host, ssh: access });
  const hops = access.hops.map((hop, index) =>
    hop.hostKeys.length > 0 ? hop : { ...hop, hostKeys: shown.slice(index, index + 1) },
  );
  const ssh = { ...access, hops };
  return lease((latest) => (latest.enrolment?.pending ? withEnrolment(latest, { pending: ssh }) : { ...latest, ssh }));
}

/** Uninstalls the shim from a host that has no jobs left, and deletes its record. */
export async function retire(services: Services, name: string): Promise<void> {
  const { hosts, link, queues, log } = services;
  const taken = await takeLease(services, name, isLeaving);
  if (!taken) return;
  const { intent, enrolment } = taken.host;
  const release = () => taken.lease((host) => withEnrolment(host, { leasedUntil: 0 }));
  try {
    if (taken.host.guestsUntil) await link.changeAttachKeys(taken.host, { dismissAll: true });
    if (hasPinnedKeys(taken.host)) await link.uninstall(taken.host);
  } catch (error) {
    // A host that never had a shim has nothing to wait for.
    if (!(error instanceof Unreachable) || (intent !== "evict" && enrolment?.installed)) {
      await release();
      throw error;
    }
    log.warn("host removed without uninstalling", { host: name, error: error.message });
  }
  // If it has been applied again meanwhile, it stays, and is enrolled afresh.
  const latest = await release();
  if (!latest || !isLeaving(latest) || !(await hosts.delete(name, latest))) return;
  log.info("host removed", { host: name });
  await dropUnusedKeys(services, keysOf([latest]));
  await queues.dispatch({ hosts: [name] });
}
