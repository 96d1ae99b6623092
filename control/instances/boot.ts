// What a check does for an instance between its launch and its first job.
import { isDeepStrictEqual } from "node:util";
import { hadTimeToBoot } from "../../core/capacity/boot-deadline.ts";
import { faultOf, isSpotReclaim, kindOf, type LaunchFault, NOT_DIALLED } from "../../core/capacity/faults.ts";
import { isAlive, type Observation } from "../../core/capacity/instance.ts";
import { withLaunchFault } from "../../core/capacity/launch-history.ts";
import { withMemory } from "../../core/capacity/ledger.ts";
import { messageOf } from "../../core/errors.ts";
import { capacityOf, type Host, holds, isBooting, isLeaving, withInstance } from "../../core/host/host.ts";
import { type Findings, unfitness } from "../../core/host/next-action.ts";
import { isShutOutOfInstances } from "../../core/host/silence.ts";
import type { Job } from "../../core/job/job.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { needOn, requestOf } from "../../core/queue/sizing.ts";
import { counted, formatDuration, formatSize } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import { changeJob } from "../jobs/change.ts";
import type { Services, ServicesWithEc2 } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { abandonLaunch, sendLaunch } from "./launch.ts";
import { describeInstance, type InstanceHost, isInstance } from "./launch-record.ts";

/** Never throws, since a read that fails must not keep a deadline from passing. */
export async function askEc2({ cloud, log }: ServicesWithEc2, host: InstanceHost): Promise<Findings["ec2"]> {
  try {
    return (await cloud.ec2.find(host.instance.clientToken)) ?? "not listed";
  } catch (error) {
    log.warn("instance not read", { host: host.name, error: messageOf(error) });
    return "no answer";
  }
}

/** For an instance that has ended, or has missed its deadline. `seen` is what EC2 says of it. */
export async function abandonBoot(services: ServicesWithEc2, host: InstanceHost, seen?: Observation): Promise<void> {
  await abandonLaunch(services, host, await faultOfBoot(services, host, seen), seen?.endedAt);
  await services.queues.dispatch({ jobIds: host.instance.jobIds, hosts: [host.name] });
}

async function faultOfBoot(services: ServicesWithEc2, host: InstanceHost, seen?: Observation): Promise<LaunchFault> {
  if (seen && !isAlive(seen)) {
    const { code = "", message = `it became ${seen.state}` } = seen.reason ?? {};
    const cause = isSpotReclaim(code) ? `EC2 took the spot instance back while it booted: ${message}` : message;
    return faultOf(kindOf(code) ?? "boot", code, cause, describeInstance(host));
  }
  if (host.instance.id) return lateBoot(services, host);
  const { code = "", message = "EC2 never answered" } = host.instance.trouble ?? {};
  return faultOf(kindOf(code) ?? "throttled", code, message, describeInstance(host));
}

export async function repeatLaunch(services: ServicesWithEc2, host: InstanceHost): Promise<void> {
  // A call that left no word on the record was cut off by a crash, and may have gone through.
  const mayExist = host.instance.mayExist || !host.instance.trouble;
  // Only one check may send the call. If two did, EC2 could refuse one, which gives the host up, and launch for the other.
  let hasTurn = false;
  const again = (latest: Host) => {
    hasTurn = latest.revision === host.revision;
    return hasTurn ? withInstance(latest, { calledAt: services.clock.now(), mayExist, trouble: undefined }) : latest;
  };
  const taken = await services.hosts.update(host.name, again, host);
  if (hasTurn && isInstance(taken) && !isLeaving(taken)) {
    services.log.info("launch sent again", { host: host.name });
    await sendLaunch(services, taken);
  }
  await services.queues.dispatch({ jobIds: host.instance.jobIds, hosts: [host.name] });
}

/** Time in which an instance could not be dialled is not counted against its boot. */
export async function noteLinkDown({ hosts, clock }: Services, name: string, message: string) {
  await hosts.update(name, (host) =>
    isBooting(host) ? withInstance(host, { linkDown: { at: clock.now(), message } }) : host,
  );
}

async function lateBoot(services: ServicesWithEc2, host: InstanceHost): Promise<LaunchFault> {
  const { cloud, clock } = services;
  const { linkDown } = host.instance;
  if (linkDown && !hadTimeToBoot(host.instance))
    return faultOf("throttled", NOT_DIALLED, linkDown.message, describeInstance(host));
  const enrolmentError = host.enrolment?.installed ? undefined : host.enrolment?.error;
  if (enrolmentError && isShutOutOfInstances((await readHosts(services)).hosts, host.fleet, clock.now()))
    return faultOf("throttled", NOT_DIALLED, enrolmentError, describeInstance(host));
  const cause = host.enrolment?.error ?? unfitness(host) ?? "EC2 gave it no address";
  const consoleTail = await cloud.ec2.consoleTail(host.instance.id ?? "");
  const message = `it was not ready in ${formatDuration(cloudTimeouts.bootMs)}: ${cause}${consoleTail ? `. Its console output ends with: ${consoleTail}` : ""}`;
  return faultOf("boot", "", message, describeInstance(host));
}

/** Lets an instance take jobs, and learns what it really has. */
export async function putInService(services: ServicesWithEc2, host: InstanceHost): Promise<void> {
  const { hosts, cloud, queues, clock, log } = services;
  const { name, instance, health } = host;
  if (!health) return;
  await cloud.store.change((ledger) => withMemory(ledger, instance, health.memoryBytes, clock.now()));
  const room = capacityOf(health);
  const fits = (job: Job) => {
    const need = needOn(requestOf(job), health, room.gpus);
    return !!need && holds(room, need);
  };
  // A job grows when it runs out of room on another host, or when its array learns a larger size.
  const hasGrownSinceLaunch = ({ id, grown }: Job) => !isDeepStrictEqual(grown, instance.grownJobs?.[id] ?? {});
  const has = `it has only ${counted(room.cpus, "CPU")}, ${formatSize(room.memoryBytes)} of memory and ${formatSize(room.diskBytes)} of disk for jobs`;
  const tooSmall = faultOf("small", "", has, describeInstance(host));
  // An instance that is too small counts as a failed launch, so that no mistake about a size can make a loop of launches.
  await inParallel(instance.jobIds, (id) =>
    changeJob(services, id, (job) =>
      fits(job) || hasGrownSinceLaunch(job) ? job : withLaunchFault(job, tooSmall, name, clock.now()),
    ),
  );
  await hosts.update(name, (latest) =>
    isBooting(latest) ? withInstance(latest, { readyAt: clock.now(), idleSince: clock.now() }) : latest,
  );
  log.info("instance ready", { host: name, instanceId: instance.id, bootMs: clock.now() - instance.claimedAt });
  await queues.dispatch({ jobIds: instance.jobIds, hosts: [name] });
}
