// The sweep from EC2's side, which finds what the records have missed.
import type { Observation } from "../../core/capacity/instance.ts";
import { type Ledger, withoutSlots } from "../../core/capacity/ledger.ts";
import { messageOf } from "../../core/errors.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { recordObservation } from "../instances/launch.ts";
import { willPass } from "../ports/passing-trouble.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";

export async function sweepInstances(services: ServicesWithEc2): Promise<void> {
  const { cloud } = services;
  // EC2 is read first. A host's record is written before its launch and its name is never used again, so an instance
  // in this list whose record is missing afterwards is a stray, however new it is.
  const running = await cloud.ec2.list();
  const { slots } = await cloud.store.ledger();
  // One instance that cannot be dealt with must not keep any slot taken.
  await recordOrEndUnknown(services, running, slots).finally(() => freeEmptySlots(services, slots));
}

async function recordOrEndUnknown(services: ServicesWithEc2, running: Observation[], slots: Ledger["slots"]) {
  const { cloud, hosts, log } = services;
  const unsure = running.filter(({ id, host = "", state }) => slots[host]?.id !== id && state !== "shutting-down");
  await inParallel(unsure, async (seen) => {
    const host = seen.host ? await hosts.get(seen.host) : undefined;
    if (host?.instance && host.instance.clientToken === seen.clientToken && (host.instance.id ?? seen.id) === seen.id) {
      log.info("instance found by the sweep", { instanceId: seen.id, host: host.name });
      await recordObservation(services, host.name, seen);
    } else {
      log.warn("stray instance", { instanceId: seen.id, host: seen.host });
      await cloud.ec2.terminate(seen.id);
    }
  });
}

/** A slot with no record is what a crash leaves, just after the slot was taken or just before it was freed. */
async function freeEmptySlots({ cloud, hosts, clock, log }: ServicesWithEc2, slots: Ledger["slots"]): Promise<void> {
  const listed = new Set(await hosts.names());
  const old = Object.entries(slots).flatMap(([name, { at }]) =>
    !listed.has(name) && clock.now() - at > cloudTimeouts.lagMs ? name : [],
  );
  const found = await hosts.getAll(old);
  const empty = old.filter((name) => !found.some((host) => host.name === name));
  if (empty.length === 0) return;
  await cloud.store.change((ledger) => withoutSlots(ledger, empty));
  log.info("empty slots freed", { slots: empty });
}

/** One sweep at a time takes this on, by moving the time when it is next due. */
export async function refreshCatalogue({ cloud, queues, clock, log }: ServicesWithEc2): Promise<void> {
  const { version } = cloud.catalogue;
  const { spot, retry } = cloudTimeouts.catalogueMs;
  const dueAt = clock.now() + retry;
  let isOurs = false;
  await cloud.store.change((ledger) => {
    const isWanted = !ledger.isClosed && cloud.settings.fleets.length + ledger.fleetNames.length > 0;
    isOurs = isWanted && (ledger.catalogue?.version !== version || ledger.catalogue.dueAt <= clock.now());
    return isOurs ? { ...ledger, catalogue: { ...ledger.catalogue, version, dueAt } } : ledger;
  });
  if (!isOurs) return;
  // A clean-up may begin while EC2 is being read, and must find the bucket empty once it has emptied it.
  const isStillOpen = async () => !(await cloud.store.ledger()).isClosed;
  const failure = await cloud.catalogue.refresh(isStillOpen).then(
    () => undefined,
    (cause) => ({ error: messageOf(cause), willPass: willPass(cause), failedAt: clock.now() }),
  );
  if (failure) log.warn("catalogue not refreshed", { error: failure.error });
  await cloud.store.change((ledger) => ({
    ...ledger,
    catalogue: { version, ...failure, dueAt: failure ? dueAt : clock.now() + spot },
  }));
  await queues.dispatch({});
}
