// A launch is three writes and a call: a slot in the ledger, the host's record with the exact request, RunInstances,
// and the instance's id on the record. After a crash at any point, the host's next check or the sweep carries on.
import { randomBytes } from "node:crypto";
import { faultOf, kindOf, type LaunchFault } from "../../core/capacity/faults.ts";
import type { Observation } from "../../core/capacity/instance.ts";
import { isPastShortage, withLaunchFault } from "../../core/capacity/launch-history.ts";
import { isUnder, type Ledger, slotName, withFault, withoutSlots, withSlot } from "../../core/capacity/ledger.ts";
import { describeOffer } from "../../core/capacity/offer-name.ts";
import type { Launch } from "../../core/capacity/scaling.ts";
import { messageOf } from "../../core/errors.ts";
import { type Host, withInstance } from "../../core/host/host.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";
import { type InstanceHost, isInstance, newInstanceHost } from "./launch-record.ts";

const codeIn = (error: unknown) => (error instanceof Error ? error.name : "");

/** Returns false if it failed in a way that another offer might not. */
export async function launch(
  services: ServicesWithEc2,
  plan: Launch,
  key: NonNullable<Ledger["key"]>,
): Promise<boolean> {
  const { cloud, hosts, queues, clock, log } = services;
  const { fleet, offer, jobs } = plan;
  const name = slotName(fleet.name, randomBytes(5).toString("hex"));
  const jobIds = jobs.map(({ id }) => id);

  const failed =
    (about: string) =>
    async (error: unknown): Promise<undefined> => {
      const code = codeIn(error);
      const fault = faultOf(kindOf(code) ?? "throttled", code, `${about}: ${messageOf(error)}`, describeOffer(offer));
      await noteFault(services, { name, fleet: fleet.name, instance: { ...offer, jobIds } }, fault);
    };
  const image = await cloud.ec2.image(offer.image).catch(failed(offer.image));
  if (!image) return false;
  const { securityGroupId } = cloud.settings;
  const settings = await cloud.ec2.launchSettings(offer.subnetId, securityGroupId).catch(failed(offer.subnetId));
  if (!settings) return false;
  const { isInPlacementGroup, subnetId } = offer;
  const group = isInPlacementGroup ? await cloud.ec2.placementGroup(subnetId).catch(failed(subnetId)) : undefined;
  if (isInPlacementGroup && !group) return false;

  const { slots, pacedAt } = await cloud.store.change((ledger) =>
    withSlot(ledger, name, fleet, cloud.settings.maxInstances, clock.now()),
  );
  if (!(name in slots)) return true;
  if (pacedAt > clock.now()) await clock.sleep(pacedAt - clock.now());

  const { host } = newInstanceHost(services, name, plan, image, settings, key, group);
  await hosts.create(name, host);
  log.info("launching", { host: name, offer: describeOffer(offer), jobIds });
  if (!(await sendLaunch(services, host))) return false;
  await Promise.all(cloudTimeouts.bootChecksSeconds.map((seconds) => queues.check({ hosts: [name] }, seconds)));
  return true;
}

/** Sends the host's request, for the first time or again. False if EC2 has said no, and the host has been given up. */
export async function sendLaunch(services: ServicesWithEc2, host: InstanceHost): Promise<boolean> {
  const { cloud, hosts, log } = services;
  const { request } = host.instance;
  if (!request) return true;
  let seen: Observation;
  try {
    seen = await cloud.ec2.launch(request);
  } catch (error) {
    const [code, message] = [codeIn(error), messageOf(error)];
    const kind = kindOf(code, Object(error).$metadata?.httpStatusCode);
    log.warn("launch failed", { host: host.name, code, error: message });
    if (kind === undefined || kind === "throttled") {
      await hosts.update(host.name, (latest) =>
        withInstance(latest, { trouble: { code, message }, ...(!kind && { mayExist: true }) }),
      );
      return true;
    }
    await abandonLaunch(services, host, faultOf(kind, code, message, describeOffer(host.instance)));
    return false;
  }
  await recordObservation(services, host.name, seen);
  return true;
}

/** Puts what EC2 has said of an instance on its host's record. */
export async function recordObservation(
  { hosts, cloud }: ServicesWithEc2,
  name: string,
  seen: Observation,
): Promise<Host | undefined> {
  const { id, privateAddress: hostname, publicAddress, launchedAt } = seen;
  const host = await hosts.update(name, (before) => {
    const { ssh, instance, enrolment } = before;
    if (instance?.id === id && instance.publicAddress === publicAddress && (enrolment || !hostname)) return before;
    const known = withInstance(before, { id, publicAddress, launchedAt, request: undefined, trouble: undefined });
    if (!ssh || !hostname || enrolment) return known;
    const hops = ssh.hops.map((hop) => ({ ...hop, hostname }));
    return { ...known, ssh: { ...ssh, hops }, enrolment: { requested: true, notBefore: 0, leasedUntil: 0 } };
  });
  // Events name only the instance.
  await cloud.store.change((ledger) => {
    const slot = ledger.slots[name];
    return !slot || slot.id === id ? ledger : { ...ledger, slots: { ...ledger.slots, [name]: { ...slot, id } } };
  });
  return host;
}

/** Tells the ledger and the jobs why a host came to nothing, and then lets it go. `endedAt` is when EC2 ended its instance. */
export async function abandonLaunch(
  services: ServicesWithEc2,
  host: InstanceHost,
  fault: LaunchFault,
  endedAt?: number,
): Promise<void> {
  const { hosts, queues } = services;
  await noteFault(services, host, fault, endedAt);
  const leaving = await hosts.update(host.name, (latest) =>
    latest.intent === "serve" || latest.intent === "drain" ? { ...latest, intent: "remove" } : latest,
  );
  if (!isInstance(leaving)) return;
  // Only a first call that EC2 has refused is known to have made nothing.
  if (!leaving.instance.id && !leaving.instance.mayExist && fault.kind !== "throttled") await forget(services, leaving);
  else await queues.check({ hosts: [host.name] });
}

async function noteFault(
  services: ServicesWithEc2,
  { name, fleet, instance }: Pick<Host, "name" | "fleet"> & { instance: Launch["offer"] & { jobIds: string[] } },
  fault: LaunchFault,
  endedAt?: number,
): Promise<void> {
  const { cloud, clock, log } = services;
  log.warn("no host came of a launch", {
    host: name,
    ...fault,
    message: undefined,
    error: fault.message,
    jobIds: instance.jobIds,
  });
  if (isPastShortage(fault, endedAt, clock.now())) return;
  await cloud.store.change((ledger) =>
    withFault(ledger, fault, fleet, instance, instance.jobIds.length === 0, clock.now()),
  );
  await inParallel(instance.jobIds, (id) =>
    changeJob(services, id, (job) => withLaunchFault(job, fault, name, clock.now())),
  );
}

/** For a host that is known to have no instance. */
export async function forget({ hosts, cloud }: ServicesWithEc2, host: Host): Promise<void> {
  const { instance } = host;
  if (!(await hosts.delete(host.name, host))) return;
  await cloud.store.change((ledger) => {
    // It has given some quota back.
    const blocks = ledger.blocks.filter((block) => !(instance?.id && isUnder(block, instance)));
    const unblocked = blocks.length < ledger.blocks.length ? { ...ledger, blocks } : ledger;
    return ledger.slots[host.name]?.id ? unblocked : withoutSlots(unblocked, [host.name]);
  });
}

/**
 * Frees the slots of instances that have been forgotten. One key takes only so many writes, so a dispatch pass does it
 * for all of them at once. The `hostNames` were read after `before`, and a slot gets its id after its record is made.
 */
export async function freeSlots({ cloud }: ServicesWithEc2, before: Ledger, hostNames: string[]): Promise<Ledger> {
  const names = new Set(hostNames);
  const gone = Object.entries(before.slots).flatMap(([name, { id }]) => (id && !names.has(name) ? name : []));
  if (gone.length === 0) return before;
  await cloud.store.change((ledger) => withoutSlots(ledger, gone));
  return withoutSlots(before, gone);
}
