// The end of an instance. Its record goes only when EC2 says that it is terminated, or has had ample time to show an
// instance and has not.

import { faultOf, isSpotReclaim } from "../../core/capacity/faults.ts";
import type { Observation } from "../../core/capacity/instance.ts";
import { isPastShortage } from "../../core/capacity/launch-history.ts";
import { withFault } from "../../core/capacity/ledger.ts";
import { describeOffer } from "../../core/capacity/offer-name.ts";
import { billOf, instanceChargeId } from "../../core/cost/charge.ts";
import { messageOf } from "../../core/errors.ts";
import { type Host, isIdle, isLeaving, withInstance } from "../../core/host/host.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { withFullStop } from "../../core/units.ts";
import { AVOID_SPOT } from "../../core/verdict/faults.ts";
import { storeCharge } from "../costs/charges.ts";
import { abandon, type Loss } from "../hosts/abandon.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";
import { forget } from "./launch.ts";
import { describeInstance, type InstanceHost, isInstance } from "./launch-record.ts";

/** For an instance that something other than Berth has ended. `seen` is what EC2 says of it, if it is still listed. */
export async function loseToEc2(services: ServicesWithEc2, host: InstanceHost, seen?: Observation): Promise<void> {
  const { code = "", message = `it is ${seen?.state ?? "no longer listed"}` } = seen?.reason ?? {};
  const isReclaimed = isSpotReclaim(code) || host.instance.noticeAt !== undefined;
  await (isReclaimed ? avoidPool(services, host, seen) : pauseIfShortLived(services, host, message));
  await evacuate(services, host, {
    reason: isReclaimed ? "spot_interrupted" : "host_lost",
    message: `${isReclaimed ? "EC2 took back" : "Something other than Berth ended"} ${describeInstance(host)}: ${withFullStop(message)}`,
    evidence: { cause: isReclaimed ? "reclaimed" : "terminated", instanceId: host.instance.id, code },
    ...(isReclaimed && { hint: AVOID_SPOT }),
  });
}

/** Nothing else bounds the launches for `nodes.min` when each instance comes up and then fails. */
async function pauseIfShortLived({ cloud, clock }: ServicesWithEc2, host: InstanceHost, cause: string): Promise<void> {
  const { jobIds, readyAt } = host.instance;
  if (jobIds.length > 0 || readyAt === undefined || clock.now() - readyAt > cloudTimeouts.bootMs) return;
  const fault = faultOf("boot", "", `it failed soon after it was ready: ${cause}`, describeInstance(host));
  await cloud.store.change((ledger) => withFault(ledger, fault, host.fleet, host.instance, true, clock.now()));
}

export async function avoidPool(
  { cloud, clock }: ServicesWithEc2,
  host: InstanceHost,
  seen?: Observation,
): Promise<void> {
  const fault = faultOf(
    "shortage",
    "",
    "it has just taken back a spot instance of that kind",
    describeOffer(host.instance),
  );
  if (isPastShortage(fault, seen?.endedAt ?? host.instance.noticeAt, clock.now())) return;
  await cloud.store.change((ledger) => withFault(ledger, fault, host.fleet, host.instance, false, clock.now()));
}

/** Closes the instance's attempts, and ends it. It stops taking jobs first, so that none is placed in between. */
export async function evacuate(services: ServicesWithEc2, { name }: Host, loss: Loss): Promise<void> {
  const host = await services.hosts.update(name, (latest) =>
    isLeaving(latest) ? latest : { ...latest, intent: "remove" },
  );
  await abandon(services, name, Object.keys(host?.reservations ?? {}), loss);
  const emptied = await services.hosts.get(name);
  if (isInstance(emptied) && isIdle(emptied)) await terminate(services, emptied);
}

export async function terminate(services: ServicesWithEc2, found: InstanceHost): Promise<void> {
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
  if (clock.now() - endingAt > cloudTimeouts.endingMs) services.measure("StuckInstances", 1);
  let last: Observation | undefined;
  try {
    // Reading has four times the rate limit of terminating, so an end that has been asked for is only read.
    const seen = found.instance.endingAt || !host.instance.id ? await cloud.ec2.find(clientToken) : undefined;
    const id = host.instance.id ?? seen?.id;
    const isEnding = seen?.state === "shutting-down" || seen?.state === "terminated";
    const state = isEnding ? seen.state : id && (await cloud.ec2.terminate(id));
    if (state ? state !== "terminated" : clock.now() - calledAt < cloudTimeouts.lagMs) return;
    // Something else may have ended it long before Berth heard, and only EC2 knows when its bill stopped.
    last = state && !isEnding ? await cloud.ec2.find(clientToken) : seen;
    log.info("instance terminated", { host: host.name, instanceId: id });
  } catch (error) {
    const trouble = { code: Object(error).name, message: `it could not be terminated: ${messageOf(error)}` };
    log.error("instance not terminated", { host: host.name, error: trouble.message });
    await hosts.update(host.name, (latest) =>
      latest.instance?.trouble?.code === trouble.code ? latest : withInstance(latest, { trouble }),
    );
    return;
  }
  const known = last ? withInstance(host, { id: last.id, launchedAt: last.launchedAt }) : host;
  const bill = billOf(known, last?.endedAt ?? endingAt);
  if (bill) await storeCharge(services, instanceChargeId(host), bill);
  await forget(services, host);
  await queues.dispatch({ hosts: [host.name] });
}
