// What a job is told while it has no instance.
import type { Host } from "../host/host.ts";
import { forbidden } from "../host/rules.ts";
import type { Job, Waiting } from "../job/job.ts";
import { cloudLimits, cloudTimeouts, timeouts } from "../limits.ts";
import type { Decision } from "../queue/decision.ts";
import { notAllowed } from "../queue/no-host.ts";
import { describeRequest, describeRoom } from "../queue/sizing.ts";
import { formatDuration } from "../units.ts";
import { type Verdict, verdictOf } from "../verdict/verdict.ts";
import { describeFault, faultOf, faultVerdict, kindOf } from "./faults.ts";
import type { CloudFleet } from "./fleet.ts";
import type { Block, Ledger } from "./ledger.ts";
import { describeOffer } from "./offer-name.ts";
import { type Cloud, cheaperFirst, type Demand, maxPriceOf, needIn, roomOn, typesFor } from "./offers.ts";

export function launching({ launches: { lastFault } }: Job, message: string): Waiting {
  return { reason: "launching", message: lastFault ? `${message} Before that: ${describeFault(lastFault)}` : message };
}

export function awaitBoot(job: Job, { name, instance, enrolment, health }: Host): Waiting {
  const what = instance ? describeOffer(instance) : name;
  if (instance?.linkDown && !enrolment?.error && !health)
    return launching(job, `Waiting to set up ${name}: ${what}. ${instance.linkDown.message}.`);
  if (!instance?.trouble)
    return launching(job, instance?.id ? `Waiting for ${name} to boot: ${what}.` : `Launching ${what}.`);
  const { code, message } = instance.trouble;
  if (kindOf(code) !== "throttled")
    return launching(job, `Launching ${what}. EC2's answer was lost, so Berth will ask again: ${message}`);
  return {
    reason: "throttled",
    message: `Waiting to ask EC2 again. ${describeFault(faultOf("throttled", code, message, what))}`,
  };
}

/** Every offer has failed lately. `holdsQuota` says that some of the quota is Berth's to give back. */
export function whileBlocked(job: Job, blocks: Block[], holdsQuota: boolean, now: number): Decision {
  const passes = ({ kind }: Block) => kind !== "setup" && (kind !== "quota" || holdsQuota);
  const [block] = blocks.toSorted((a, b) => Number(passes(b)) - Number(passes(a)) || b.until - a.until);
  if (!block) throw new Error(`${job.id} has no block to wait for.`);
  if (!passes(block)) {
    const pause = formatDuration(block.until - now);
    return {
      kind: "refuse",
      verdict: faultVerdict(block, `A launch was just refused, so Berth will not try another for ${pause}.`),
    };
  }
  const reason = block.kind === "quota" ? "quota" : block.kind === "throttled" ? "throttled" : "no_capacity";
  return {
    kind: "wait",
    waiting: { reason, message: `Waiting to launch again. ${describeFault(block)}` },
    fault: block,
  };
}

export function awaitCatalogue(job: Job, { catalogue }: Ledger, now: number): Decision {
  const why = catalogue?.error ? ` The last try failed: ${catalogue.error}` : "";
  // An error from before an outage of Berth's may have been put right since.
  const isRecent = now - (catalogue?.failedAt ?? now) <= cloudTimeouts.catalogueMs.retry + timeouts.recentFaultMs;
  const limitMs = catalogue?.error && !catalogue.willPass && isRecent ? cloudTimeouts.bootMs : timeouts.ownTroubleMs;
  if (job.waiting?.reason !== "out_of_service" || now - job.waitingSince < limitMs) {
    return {
      kind: "wait",
      waiting: { reason: "out_of_service", message: `Waiting for EC2's instance types and prices to be read.${why}` },
    };
  }
  const rest = { hint: "Run berth doctor.", evidence: { cause: "catalogue", detail: catalogue?.error } };
  return {
    kind: "refuse",
    verdict: verdictOf(
      "provision_failed",
      "provision",
      `EC2's instance types and prices could not be read.${why}`,
      rest,
    ),
  };
}

/** None of `fleets` could ever launch an instance for the job. `ofHosts` is what its other hosts came to. */
export function noOffer(job: Job, demand: Demand, fleets: CloudFleet[], cloud: Cloud, ofHosts: Verdict): Verdict {
  const refuse = (message: string, hint: string, evidence: Verdict["evidence"] = {}) =>
    verdictOf("unschedulable", "schedule", message, { hint, evidence });
  const willing = fleets.filter(({ rules }) => !forbidden(job.spec, rules));
  const names = willing.map(({ name }) => name).join(" or ");
  if (fleets[0] && willing.length === 0) return notAllowed(job, fleets[0].name, fleets[0].rules);
  if (job.spec.reuseOnly)
    return refuse(
      "No existing host could run the job, and creation_policy: reuse does not allow a new instance.",
      "Remove creation_policy from the job's file.",
    );

  const [cheapest] = willing
    .flatMap((fleet) =>
      typesFor(demand, fleet, cloud)
        .flatMap(({ offers }) => offers)
        .filter((offer) => needIn(demand, fleet, offer, roomOn(offer)))
        .map((offer) => ({ ...offer, limit: maxPriceOf(demand.instance, fleet.instance) })),
    )
    .sort(cheaperFirst);
  if (cheapest) {
    const { type, market, price, limit } = cheapest;
    const costs =
      price === null
        ? `has no price that Berth could read (${cloud.catalogue?.priceError ?? "AWS lists none"})`
        : `costs $${price} an hour`;
    return refuse(
      `The cheapest instance that fits the job, ${market} ${type}, ${costs}, and max_price is $${limit}.`,
      "Raise max_price, or allow spot.",
      { type, price: price ?? undefined, maxPrice: limit },
    );
  }

  const offers = willing.flatMap((fleet) =>
    typesFor(demand, fleet, cloud).flatMap(({ offers: [offer] }) => offer ?? []),
  );
  const [largest] = offers.sort(
    (a, b) =>
      (demand.resources.gpu ? b.gpus.length - a.gpus.length : 0) || b.cpus - a.cpus || b.memoryBytes - a.memoryBytes,
  );
  if (!largest) {
    const hint =
      "Check instance_types, spot_policy and the architecture in resources.cpu, in the job's file and in the fleet's.";
    return refuse(
      `In the stack's zones there is no instance type that both the job and the fleet ${names} allow.`,
      hint,
    );
  }
  const room = roomOn(largest);
  const model = demand.resources.gpu && largest.gpus[0] ? ` (${largest.gpus[0].name})` : "";
  const disk = (demand.resources.diskBytes.min ?? 0) > cloudLimits.diskBytes ? " No disk can be that large." : "";
  return refuse(
    `No instance of ${names} could ever fit the job. It asks for ${describeRequest(demand.resources)}; the largest type, ${largest.type}, has ${describeRoom(room, demand.resources)}${model} for jobs.${disk}`,
    "Ask for less in resources (a size with no unit is in GB), or allow larger instance types in the fleet.",
    {
      ...ofHosts.evidence,
      largestType: largest.type,
      largestCpus: room.cpus,
      largestMemoryBytes: room.memoryBytes,
      largestGpus: room.gpus.length,
    },
  );
}
