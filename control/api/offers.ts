// Where a job would run, and at what price, without submitting it.

import type { OfferList } from "../../core/api/bodies.ts";
import { describeFault } from "../../core/capacity/faults.ts";
import { roomOn } from "../../core/capacity/offers.ts";
import { Scaler } from "../../core/capacity/scaling.ts";
import { capacityOf, freeRoom, holds, isLeaving, rulesOf } from "../../core/host/host.ts";
import { forbidden } from "../../core/host/rules.ts";
import { newJob } from "../../core/job/lifecycle.ts";
import { hostsFor, whyUnavailable } from "../../core/queue/host-room.ts";
import { planPass } from "../../core/queue/pass.ts";
import { needOn } from "../../core/queue/sizing.ts";
import type { JobSpec } from "../../core/spec/job-spec.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";

const HOSTS_SHOWN = 50;

export async function offersFor(services: Services, spec: JobSpec): Promise<OfferList> {
  const now = services.clock.now();
  const job = newJob("", { owner: "" }, spec, now);
  const { hosts, cloud } = await readHosts(services);

  const existing = hostsFor(
    job,
    hosts.filter((host) => !isLeaving(host)),
    cloud,
  ).flatMap((host): OfferList["offers"] => {
    const { name, fleet, health, instance } = host;
    const free = health && freeRoom(host, health);
    const need = free && !forbidden(spec, rulesOf(host)) && needOn(spec.resources, health, free.gpus);
    if (!need || !holds(capacityOf(health), need)) return [];
    const obstacle = whyUnavailable(host, job) ?? (holds(free, need) ? null : "it is busy");
    const { type = null, market = null, zone = null, price = host.price ?? null } = instance ?? {};
    return [
      {
        fleet,
        host: name,
        type,
        market,
        zone,
        price,
        room: capacityOf(health),
        gpu: health.gpus[0]?.name ?? null,
        obstacle,
      },
    ];
  });
  const launches = (cloud ? new Scaler(cloud, hosts, now).optionsFor(job) : []).map(
    ({ fleet, offer, isFull, block }) => {
      const { type, market, zone, price, gpus } = offer;
      const obstacle = block ? describeFault(block) : isFull ? "no more instances may be launched" : null;
      return {
        fleet: fleet.name,
        host: null,
        type,
        market,
        zone,
        price,
        room: { ...roomOn(offer), diskBytes: 0 },
        gpu: gpus[0]?.name ?? null,
        obstacle,
      };
    },
  );

  const decision = planPass([job], hosts, cloud, now).decisions[0]?.decision;
  const unpriced =
    launches.some(({ price }) => price === null) &&
    `Where AWS has given no price, Berth ranks instance types by size. ${cloud?.catalogue?.priceError ?? ""}`.trim();
  const byReadiness = existing.toSorted((a, b) => Number(!!a.obstacle) - Number(!!b.obstacle));
  return {
    offers: [...byReadiness.slice(0, HOSTS_SHOWN), ...launches],
    outlook:
      decision?.kind === "place"
        ? `The job would start now, on ${decision.placement.host}.`
        : decision?.kind === "wait"
          ? decision.waiting.message.replace(/^Launching/, "Berth would launch")
          : (decision?.verdict.message ?? ""),
    verdict: decision?.kind === "refuse" ? decision.verdict : null,
    note: unpriced || null,
  };
}
