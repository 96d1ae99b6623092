// Puts the shim on an SSH host, keeps it up to date, and takes it off again.
import type { Host } from "../../core/host.ts";
import { patience } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { type Services, Unreachable } from "../services.ts";
import { keyPath } from "./ssh-link.ts";

/** Installs the shim if that is due and nobody else is at it. Returns the host as it then is. */
export async function enrol(services: Services, found: Host): Promise<Host | undefined> {
  const { hosts, link, clock, log } = services;
  const isDue = ({ enrolment }: Host) =>
    !!enrolment &&
    clock.now() >= enrolment.notBefore &&
    (enrolment.requested || !!enrolment.error || enrolment.installed !== link.shimBuild);
  if (!isDue(found)) return found;

  const lease = clock.now() + patience.enrolmentLeaseMs + Math.random();
  const holdsLease = (host: Host | undefined) => host?.enrolment?.notBefore === lease;
  const withEnrolment = (host: Host, change: Partial<Host["enrolment"]>): Host => ({
    ...host,
    enrolment: host.enrolment && { ...host.enrolment, ...change },
  });
  // A fleet that is applied meanwhile takes the lease away, and what was done under it no longer counts.
  const record = (change: (host: Host) => Host) =>
    hosts.update(found.name, (host) => (holdsLease(host) ? change(host) : host));

  let host = await hosts.update(
    found.name,
    (latest) => (isDue(latest) ? withEnrolment(latest, { notBefore: lease }) : latest),
    found,
  );
  try {
    if (host && holdsLease(host) && host.ssh?.hops.some(({ hostKeys }) => hostKeys.length === 0)) {
      // The keys are on record before anything is sent.
      const shown = await link.meet(host);
      host = await record((latest) => pinned(latest, shown));
    }
    if (!host || !holdsLease(host)) return host;
    await link.install(host);
    const { health } = await link.call(host, "sync", { cursor: 0, waitMs: 0 });
    log.info("host enrolled", { host: host.name });
    const done = { installed: link.shimBuild, requested: false, notBefore: 0, error: undefined };
    host = await record((latest) => ({ ...withEnrolment(latest, done), health, silence: undefined }));
    await services.queues.dispatch({ jobIds: [] });
    return host;
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    log.warn("host not enrolled", { host: found.name, error: error.message });
    const failed = { requested: false, notBefore: clock.now() + patience.enrolAgainMs, error: error.message };
    return record((latest) => withEnrolment(latest, failed));
  }
}

function pinned(host: Host, shown: string[]): Host {
  const hops = host.ssh?.hops.map((hop, index) =>
    hop.hostKeys.length > 0 ? hop : { ...hop, hostKeys: shown.slice(index, index + 1) },
  );
  return { ...host, ssh: host.ssh && hops && { ...host.ssh, hops } };
}

/** Uninstalls the shim from a host that has no jobs left, and deletes its record. */
export async function retire(services: Services, host: Host): Promise<void> {
  const { hosts, link, queues, log } = services;
  const wasMet = host.ssh?.hops.every(({ hostKeys }) => hostKeys.length > 0);
  try {
    if (wasMet) await link.uninstall(host);
  } catch (error) {
    // A host that never had a shim has nothing to wait for.
    if (!(error instanceof Unreachable) || (host.intent !== "evict" && host.enrolment?.installed)) throw error;
    log.warn("host removed without uninstalling", { host: host.name, error: error.message });
  }
  const latest = await hosts.get(host.name);
  if (!latest || latest.intent !== host.intent || !(await hosts.delete(host.name, latest))) return;
  log.info("host removed", { host: host.name });
  await dropUnusedKeys(services, [host]);
  await queues.dispatch({ jobIds: [] });
}

/** Deletes the keys that `before` used and that no host uses now. */
export async function dropUnusedKeys({ hosts, secrets }: Services, before: Host[]): Promise<void> {
  const pathsOf = (all: Host[]) =>
    new Set(
      all.flatMap(({ fleet, ssh }) => ssh?.hops.flatMap(({ keys }) => keys.map((name) => keyPath(fleet, name))) ?? []),
    );
  const used = pathsOf(await hosts.all());
  await inParallel(
    [...pathsOf(before)].filter((path) => !used.has(path)),
    (path) => secrets.delete(path),
  );
}
