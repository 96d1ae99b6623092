// Chooses one launch for the job at the head of the queue, and the jobs behind it that will share the instance.
import { minus } from "../host/host.ts";
import type { Job } from "../job/job.ts";
import { cloudLimits } from "../limits.ts";
import type { CloudFleet } from "./fleet.ts";
import type { Offer } from "./instance.ts";
import { accepts, type Demand, hasTags, needIn, roomOn, sizeOf } from "./offers.ts";

export interface Candidate {
  job: Job;
  demand: Demand;
  /** What it would get by itself. */
  alone: Offer;
}

export interface Pack {
  offer: Offer;
  members: Candidate[];
}

/** Prices rise in step with size, so a saving smaller than this is only rounding. */
const REAL_SAVING = 1.03;

/** When there are more jobs than instances may be had, so much more may be paid to run more of them at once. */
const FOR_THROUGHPUT = 0.85;

/** `offers` each fit `head`. With `isScarce`, not every job can have an instance of its own. */
export function pack(
  head: Candidate,
  behind: Candidate[],
  offers: Offer[],
  fleet: CloudFleet,
  isScarce: boolean,
): Pack {
  const others = behind
    .filter(({ demand }) => hasTags(demand, head.demand.instance.tags))
    .slice(0, 2 * cloudLimits.jobsPacked);
  const isPriced = [head, ...others].every(({ alone }) => alone.price !== null);
  const costOf = (offer: Offer) => (isPriced ? (offer.price ?? Number.POSITIVE_INFINITY) : sizeOf(offer));
  // Zones differ in nothing else, and the offers come cheapest first.
  const seen = new Set<string>();
  const distinct = offers.filter(
    ({ type, market }) => market === head.alone.market && !seen.has(type) && seen.add(type),
  );

  const packs = [head.alone, ...(others.length > 0 ? distinct : [])].map((offer) => {
    const members = fill(offer, [head, ...others], fleet);
    return { offer, members, worth: members.reduce((sum, { alone }) => sum + costOf(alone), 0) / costOf(offer) };
  });
  const bestWorth = Math.max(...packs.map(({ worth }) => worth));
  const good = packs.filter(({ worth }) => worth >= (isScarce ? bestWorth * FOR_THROUGHPUT : bestWorth / REAL_SAVING));
  // Small instances fall idle and end one by one. But more of an array's children are coming, to keep a large one busy.
  const prefersLarge = isScarce || head.job.parent !== undefined;
  const [best] = good.toSorted(
    (a, b) => (a.members.length - b.members.length) * (prefersLarge ? -1 : 1) || b.worth - a.worth,
  );
  return best ?? { offer: head.alone, members: [head] };
}

function fill(offer: Offer, candidates: Candidate[], fleet: CloudFleet): Candidate[] {
  let free = roomOn(offer);
  const members: Candidate[] = [];
  for (const candidate of candidates) {
    const need =
      members.length < cloudLimits.jobsPacked &&
      accepts(candidate.demand, fleet, offer) &&
      needIn(candidate.demand, fleet, offer, free);
    if (!need) continue;
    free = minus(free, need);
    members.push(candidate);
  }
  return members;
}
