// An instance's life after its launch, as each check of its host moves it on:
//
//   launching ► booting ► ready ► terminating
import { bootDeadline, hadTimeToBoot } from "../../core/capacity/boot-deadline.ts";
import { faultOf, isSpotReclaim, kindOf, type LaunchFault, NOT_DIALLED } from "../../core/capacity/faults.ts";
import { withLaunchFault } from "../../core/capacity/launch-history.ts";
import { withMemory } from "../../core/capacity/ledger.ts";
import { messageOf } from "../../core/errors.ts";
import { capacityOf, type Host, holds, isBooting, isIdle, isLeaving, withInstance } from "../../core/host/host.ts";
import type { Job } from "../../core/job/job.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { needOn, requestOf } from "../../core/queue/sizing.ts";
import { counted, formatDuration, formatSize } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import { isAlive } from "../ports/ec2.ts";
import type { Services, ServicesWithEc2 } from "../ports/services.ts";
import { terminate } from "./ending.ts";
import { abandonLaunch, recordObservation, sendLaunch } from "./launch.ts";
import { describeInstance, type InstanceHost, isInstance } from "./launch-record.ts";

/** Returns the host if it is worth dialling. */
export async function beforeDialling(services: ServicesWithEc2, host: InstanceHost): Promise<Host | undefined> {
  if (isLeaving(host) && isIdle(host)) return terminate(services, host).then(() => undefined);
  if (!isBooting(host)) return host;

  const { cloud, clock } = services;
  const { clientToken, calledAt, id, trouble } = host.instance;
  if (!id && clock.now() - calledAt < cloudTimeouts.replayMs) return undefined;
  // A read that fails must not keep the deadline from passing.
  const seen = await cloud.ec2
    .find(clientToken)
    .catch(
      (error): undefined => void services.log.warn("instance not read", { host: host.name, error: messageOf(error) }),
    );
  const known = seen ? await recordObservation(services, host.name, seen) : host;
  if (!isInstance(known)) return undefined;

  const isLate = clock.now() > bootDeadline(known.instance) && !deservesAnotherTry(known, clock.now());
  let fault: LaunchFault | undefined;
  if (seen && !isAlive(seen)) {
    const { code = "", message = `it became ${seen.state}` } = seen.reason ?? {};
    fault = faultOf(
      kindOf(code) ?? "boot",
      code,
      isSpotReclaim(code) ? `it took the spot instance back as it booted: ${message}` : message,
      describeInstance(known),
    );
  } else if (isLate && known.instance.id) fault = await lateBoot(services, known);
  else if (isLate)
    fault = faultOf(
      kindOf(trouble?.code ?? "") ?? "throttled",
      trouble?.code ?? "",
      trouble?.message ?? "EC2 never answered",
      describeInstance(known),
    );
  else if (!known.instance.id) await replay(services, known);

  if (fault) await abandonLaunch(services, known, fault);
  if (fault || !known.instance.id)
    await services.queues.dispatch({ jobIds: known.instance.jobIds, hosts: [host.name] });
  return fault || !known.enrolment ? undefined : known;
}

/** A deadline that passed while Berth could not work says nothing about the instance, so it gets one more try. */
function deservesAnotherTry(host: InstanceHost, now: number): boolean {
  const { enrolment, instance } = host;
  if (!hadTimeToBoot(instance)) return false;
  if (!instance.id) return !instance.trouble;
  return !!enrolment && (enrolment.installed ? !unfitness(host) : now - enrolment.notBefore > cloudTimeouts.bootLookMs);
}

async function replay(services: ServicesWithEc2, host: InstanceHost): Promise<void> {
  // A call that left no word on the record was cut off by a crash, and may have gone through.
  const mayExist = host.instance.mayExist || !host.instance.trouble;
  const again = (latest: Host) =>
    latest.revision === host.revision
      ? withInstance(latest, { calledAt: services.clock.now(), mayExist, trouble: undefined })
      : latest;
  const taken = await services.hosts.update(host.name, again, host);
  if (!isInstance(taken) || isLeaving(taken)) return;
  services.log.info("launch sent again", { host: host.name });
  await sendLaunch(services, taken);
}

/** Time in which an instance could not be dialled is not counted against its boot. */
export async function noteLinkDown({ hosts, clock }: Services, name: string, message: string) {
  await hosts.update(name, (host) =>
    isBooting(host) ? withInstance(host, { linkDown: { at: clock.now(), message } }) : host,
  );
}

async function lateBoot({ cloud }: ServicesWithEc2, host: InstanceHost): Promise<LaunchFault> {
  const { linkDown } = host.instance;
  if (linkDown && !hadTimeToBoot(host.instance))
    return faultOf("throttled", NOT_DIALLED, linkDown.message, describeInstance(host));
  const cause = host.enrolment?.error ?? unfitness(host) ?? "EC2 gave it no address";
  const consoleTail = await cloud.ec2.consoleTail(host.instance.id ?? "");
  const message = `it was not ready in ${formatDuration(cloudTimeouts.bootMs)}: ${cause}${consoleTail ? `. Its console ends: ${consoleTail}` : ""}`;
  return faultOf("boot", "", message, describeInstance(host));
}

function unfitness({ health, instance }: InstanceHost): string | undefined {
  if (!health || health.problem) return health?.problem?.message;
  return health.gpus.length < instance.gpus.length
    ? `nvidia-smi shows ${health.gpus.length} of its ${counted(instance.gpus.length, "GPU")}`
    : undefined;
}

/** Ends an instance whose last job has gone; or puts one into service once it is well, and learns what it really has. */
export async function afterDialling(services: ServicesWithEc2, before: Host): Promise<void> {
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
      fits(job) ? job : withLaunchFault(job, faultOf("small", "", has, describeInstance(host)), name, clock.now()),
    ),
  );
  await hosts.update(name, (latest) =>
    isBooting(latest) ? withInstance(latest, { readyAt: clock.now(), idleSince: clock.now() }) : latest,
  );
  log.info("instance ready", { host: name, instanceId: instance.id, bootMs: clock.now() - instance.claimedAt });
  await queues.dispatch({ jobIds: instance.jobIds, hosts: [name] });
}
