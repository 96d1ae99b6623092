// An instance's life after its launch, as each check of its host moves it on:
//
//   launching ► booting ► ready ► terminating
//
// Its record goes only when EC2 says that it is terminated, or has had ample time to show an instance and has not.
import { faultOf, isSpotReclaim, kindOf, type LaunchFault } from "../../core/cloud/faults.ts";
import { withFault, withMemory } from "../../core/cloud/ledger.ts";
import { describeOffer } from "../../core/cloud/offer-name.ts";
import { withLaunchFault } from "../../core/cloud/waits.ts";
import { messageOf } from "../../core/errors.ts";
import { capacityOf, type Host, holds, isBooting, isIdle, isLeaving, withInstance } from "../../core/host.ts";
import type { Job } from "../../core/job.ts";
import { AVOID_SPOT } from "../../core/judge/faults.ts";
import { cloudPatience } from "../../core/limits.ts";
import { needOn, requestOf } from "../../core/sizing.ts";
import { counted, formatDuration, formatSize } from "../../core/units.ts";
import { abandon, type Loss } from "../hosts/abandon.ts";
import { inParallel } from "../in-parallel.ts";
import type { CloudyServices } from "../services.ts";
import { type InstanceHost, isInstance } from "./claim.ts";
import { isAlive, type Sighting } from "./ec2.ts";
import { adopt, forget, giveUp, sendLaunch } from "./launch.ts";

const subjectOf = ({ instance }: InstanceHost) => describeOffer(instance) + (instance.id ? ` (${instance.id})` : "");

/** Returns the host if it is worth dialling. */
export async function beforeDialling(services: CloudyServices, host: InstanceHost): Promise<Host | undefined> {
  if (isLeaving(host) && isIdle(host)) return terminate(services, host).then(() => undefined);
  if (!isBooting(host)) return host;

  const { cloud, clock } = services;
  const { clientToken, claimedAt, calledAt, id, trouble } = host.instance;
  if (!id && clock.now() - calledAt < cloudPatience.replayMs) return undefined;
  const isLate = clock.now() - claimedAt > cloudPatience.bootMs;
  // A read that fails must not keep the deadline from passing.
  const seen = await cloud.ec2
    .find(clientToken)
    .catch(
      (error): undefined => void services.log.warn("instance not read", { host: host.name, error: messageOf(error) }),
    );
  const known = seen ? await adopt(services, host.name, seen) : host;
  if (!isInstance(known)) return undefined;

  let fault: LaunchFault | undefined;
  if (seen && !isAlive(seen)) {
    const { code = "", message = `it became ${seen.state}` } = seen.reason ?? {};
    fault = faultOf(
      kindOf(code) ?? "boot",
      code,
      isSpotReclaim(code) ? `it took the spot instance back as it booted: ${message}` : message,
      subjectOf(known),
    );
  } else if (isLate && known.instance.id) fault = await lateBoot(services, known);
  else if (isLate)
    fault = faultOf(
      kindOf(trouble?.code ?? "") ?? "boot",
      trouble?.code ?? "",
      trouble?.message ?? "EC2 never answered",
      subjectOf(known),
    );
  else if (!known.instance.id) await replay(services, known);

  if (fault) await giveUp(services, known, fault);
  if (fault || !known.instance.id)
    await services.queues.dispatch({ jobIds: known.instance.jobIds, hosts: [host.name] });
  return fault || !known.enrolment ? undefined : known;
}

async function replay(services: CloudyServices, host: InstanceHost): Promise<void> {
  // A call that left no word on the record was cut off by a crash, and may have gone through.
  const mayExist = host.instance.mayExist || !host.instance.trouble;
  const again = (latest: Host) =>
    latest.revision === host.revision
      ? withInstance(latest, { calledAt: services.clock.now(), mayExist, trouble: undefined })
      : latest;
  const taken = await services.hosts.update(host.name, again, host);
  if (isInstance(taken) && !isLeaving(taken)) await sendLaunch(services, taken);
}

async function lateBoot({ cloud }: CloudyServices, host: InstanceHost): Promise<LaunchFault> {
  const cause = host.enrolment?.error ?? unfitness(host) ?? "EC2 gave it no address";
  const lastWords = await cloud.ec2.lastWords(host.instance.id ?? "");
  const message = `it was not ready in ${formatDuration(cloudPatience.bootMs)}: ${cause}${lastWords ? `. Its console ends: ${lastWords}` : ""}`;
  return faultOf("boot", "", message, subjectOf(host));
}

function unfitness({ health, instance }: InstanceHost): string | undefined {
  if (!health || health.problem) return health?.problem?.message;
  return health.gpus.length < instance.gpus.length
    ? `nvidia-smi shows ${health.gpus.length} of its ${counted(instance.gpus.length, "GPU")}`
    : undefined;
}

/** Ends an instance whose last job has gone; or puts one into service once it is well, and learns what it really has. */
export async function afterDialling(services: CloudyServices, before: Host): Promise<void> {
  const { hosts, jobs, cloud, queues, clock, log } = services;
  const { name } = before;
  const host = isBooting(before) || isLeaving(before) ? await hosts.get(name) : undefined;
  if (isInstance(host) && isLeaving(host) && isIdle(host)) return terminate(services, host);
  if (!isInstance(host) || !isBooting(host) || !host.health || !host.enrolment?.installed || unfitness(host)) return;

  const { instance, health } = host;
  await cloud.store.change((ledger) => withMemory(ledger, instance, health.memoryBytes, clock.now()));
  const room = capacityOf(health);
  const fits = (job: Job) => {
    const need = needOn(requestOf(job), health, room.gpus);
    return !!need && holds(room, need);
  };
  const has = `it has only ${counted(room.cpus, "CPU")}, ${formatSize(room.memoryBytes)} of memory and ${formatSize(room.diskBytes)} of disk for jobs`;
  // Counted, so that no mistake about a size can make a loop of launches.
  await inParallel(instance.jobIds, (id) =>
    jobs.update(id, (job) =>
      fits(job) ? job : withLaunchFault(job, faultOf("small", "", has, subjectOf(host)), name, clock.now()),
    ),
  );
  await hosts.update(name, (latest) =>
    isBooting(latest) ? withInstance(latest, { readyAt: clock.now(), idleSince: clock.now() }) : latest,
  );
  log.info("instance ready", { host: name, instanceId: instance.id, bootMs: clock.now() - instance.claimedAt });
  await queues.dispatch({ jobIds: instance.jobIds, hosts: [name] });
}

/** A host has not answered, so EC2 is asked why. True if its instance is gone, and that has been dealt with. */
export async function hasVanished(services: CloudyServices, host: InstanceHost): Promise<boolean> {
  const { cloud, clock, log } = services;
  let seen: Sighting | undefined;
  try {
    seen = await cloud.ec2.find(host.instance.clientToken);
  } catch (error) {
    log.warn("instance not read", { host: host.name, error: messageOf(error) });
    return false;
  }
  // An instance that has ended stays listed for a while, with the cause. So a young one that is missing is only late.
  if (seen ? isAlive(seen) : clock.now() - host.instance.calledAt < cloudPatience.bootMs) return false;

  const { code = "", message = `it is ${seen?.state ?? "no longer listed"}` } = seen?.reason ?? {};
  const isReclaimed = isSpotReclaim(code) || host.instance.noticeAt !== undefined;
  await (isReclaimed ? avoidPool(services, host) : pauseIfShortLived(services, host, message));
  await evacuate(services, host, {
    reason: isReclaimed ? "spot_interrupted" : "host_lost",
    message: `${isReclaimed ? "EC2 took back" : "Something other than Berth ended"} ${subjectOf(host)}: ${message.replace(/\.?$/, ".")}`,
    evidence: { cause: isReclaimed ? "reclaimed" : "terminated", instanceId: host.instance.id, code },
    ...(isReclaimed && { hint: AVOID_SPOT }),
  });
  return true;
}

/** Nothing else bounds the launches for `nodes.min` when each instance comes up and then fails. */
async function pauseIfShortLived({ cloud, clock }: CloudyServices, host: InstanceHost, cause: string): Promise<void> {
  const { jobIds, readyAt } = host.instance;
  if (jobIds.length > 0 || readyAt === undefined || clock.now() - readyAt > cloudPatience.bootMs) return;
  const fault = faultOf("boot", "", `it failed soon after it was ready: ${cause}`, subjectOf(host));
  await cloud.store.change((ledger) => withFault(ledger, fault, host.fleet, host.instance, true, clock.now()));
}

export async function avoidPool({ cloud, clock }: CloudyServices, host: InstanceHost): Promise<void> {
  const fault = faultOf("shortage", "", "it has just taken such an instance back", describeOffer(host.instance));
  await cloud.store.change((ledger) => withFault(ledger, fault, host.fleet, host.instance, false, clock.now()));
}

/** Closes the instance's attempts, and ends it. It stops taking jobs first, so that none is placed in between. */
export async function evacuate(services: CloudyServices, { name }: Host, loss: Loss): Promise<void> {
  const host = await services.hosts.update(name, (latest) =>
    isLeaving(latest) ? latest : { ...latest, intent: "remove" },
  );
  await abandon(services, name, Object.keys(host?.reservations ?? {}), loss);
  const emptied = await services.hosts.get(name);
  if (isInstance(emptied) && isIdle(emptied)) await terminate(services, emptied);
}

async function terminate(services: CloudyServices, found: InstanceHost): Promise<void> {
  const { cloud, hosts, queues, clock, log } = services;
  const ailment = found.silence?.message ?? found.health?.problem?.message;
  if (ailment && !found.instance.endingAt) await pauseIfShortLived(services, found, ailment);
  const host = await hosts.update(
    found.name,
    (latest) => (latest.instance?.endingAt ? latest : withInstance(latest, { endingAt: clock.now() })),
    found,
  );
  if (!isInstance(host)) return;
  const { clientToken, calledAt, endingAt = 0 } = host.instance;
  if (clock.now() - endingAt > cloudPatience.endingMs) services.measure("StuckInstances", 1);
  try {
    // Reading has four times the rate limit of terminating, so an end that has been asked for is only read.
    const seen = found.instance.endingAt || !host.instance.id ? await cloud.ec2.find(clientToken) : undefined;
    const id = host.instance.id ?? seen?.id;
    const isEnding = seen?.state === "shutting-down" || seen?.state === "terminated";
    const state = isEnding ? seen.state : id && (await cloud.ec2.terminate(id));
    if (state ? state !== "terminated" : clock.now() - calledAt < cloudPatience.lagMs) return;
    log.info("instance terminated", { host: host.name, instanceId: id });
  } catch (error) {
    const trouble = { code: Object(error).name, message: `it could not be terminated: ${messageOf(error)}` };
    log.error("instance not terminated", { host: host.name, error: trouble.message });
    await hosts.update(host.name, (latest) =>
      latest.instance?.trouble?.code === trouble.code ? latest : withInstance(latest, { trouble }),
    );
    return;
  }
  await forget(services, host);
  await queues.dispatch({ hosts: [host.name] });
}
