// Which instances a job may have from a fleet, cheapest first.

import { capacityOf, holds } from "../host/host.ts";
import type { Job, Room } from "../job/job.ts";
import { cloudLimits } from "../limits.ts";
import { needOn, requestOf } from "../queue/sizing.ts";
import type { InstanceChoice } from "../spec/instances.ts";
import type { Resources } from "../spec/resources.ts";
import type { Range } from "../spec/values.ts";
import { GiB, MiB } from "../units.ts";
import { matchesAny } from "../wildcard.ts";
import { type Catalogue, type InstanceType, type Market, markets } from "./catalogue.ts";
import { type CloudFleet, type MachineImages, PUBLIC_IMAGES } from "./fleet.ts";
import { expectedHealth, type Offer } from "./instance.ts";
import { type Ledger, memoryKey } from "./ledger.ts";

/** All that a pass knows about EC2. */
export interface Cloud {
  fleets: CloudFleet[];
  /** The names of the fleets whose records cannot be read. They are not in `fleets`. */
  unreadableFleets?: string[];
  ledger: Ledger;
  /** Absent until it has been read once. */
  catalogue?: Catalogue;
  maxInstances: number;
  images: MachineImages;
}

export interface Demand {
  resources: Resources;
  instance: InstanceChoice;
}

export const demandOf = (job: Job): Demand => ({ resources: requestOf(job), instance: job.spec.instance });

export const ANYTHING: Demand = {
  resources: { cpus: {}, memoryBytes: {}, diskBytes: {} },
  instance: { types: [], tags: {} },
};

/** For a job of a CPU or more that names no memory. It would otherwise get the least that EC2 sells, and be killed. */
const UNSTATED_MEMORY_BYTES = 2 * GiB;

/** The firmware and the kernel take from 2% to over 7%, until a host has told the real figure. */
const estimatedMemory = ({ memoryBytes, arch }: InstanceType) =>
  Math.floor((memoryBytes - (arch === "arm" ? 64 * MiB : 0)) * 0.925);

function marketsFor(...policies: InstanceChoice["spotPolicy"][]): Market[] {
  const stated = policies.filter((policy) => policy !== undefined);
  return markets.filter((market) =>
    stated.length === 0 ? market === "on-demand" : stated.every((policy) => [market, "auto"].includes(policy)),
  );
}

/** A pattern with no dot names a family, and so matches each of its sizes too. */
const withSizes = (pattern: string) => (pattern.includes(".") ? [pattern] : [pattern, `${pattern}.*`]);

const matches = (patterns: string[], type: string) =>
  patterns.length === 0 || matchesAny(patterns.flatMap(withSizes), type);

export const maxPriceOf = (...choices: InstanceChoice[]): number =>
  Math.min(...choices.map(({ maxPrice }) => maxPrice ?? Number.POSITIVE_INFINITY));

const isNamed = ({ instance }: Demand, fleet: CloudFleet) => instance.types.length + fleet.instance.types.length > 0;

/** Whether it is of a kind that both the job and its fleet will have, whatever its size and price. */
function isOfKind(
  demand: Demand,
  fleet: CloudFleet,
  { type, arch, gpus }: Pick<Offer, "type" | "arch" | "gpus">,
): boolean {
  const named = isNamed(demand, fleet);
  // Many images exist only for x86, and a GPU is too dear to keep running for a job that does not use it.
  const wantedArch = demand.resources.arch ?? fleet.resources.arch ?? (named ? arch : "x86");
  const mayHaveGpus = named || demand.resources.gpu || fleet.resources.gpu;
  return (
    arch === wantedArch &&
    (gpus.length === 0 || !!mayHaveGpus) &&
    [demand, fleet].every(({ instance }) => matches(instance.types, type))
  );
}

/** Whether the job may run on such an instance, be it a new one or not. */
export function accepts(demand: Demand, fleet: CloudFleet, offer: Offer): boolean {
  const isCheapEnough = (offer.price ?? Number.POSITIVE_INFINITY) <= maxPriceOf(demand.instance, fleet.instance);
  return (
    isCheapEnough &&
    marketsFor(demand.instance.spotPolicy, fleet.instance.spotPolicy).includes(offer.market) &&
    isOfKind(demand, fleet, offer)
  );
}

/** An instance is tagged at its launch, and its bill goes by that, so a job shares only one with the same tags. */
export const hasTags = ({ instance }: Demand, tags: Record<string, string>): boolean =>
  JSON.stringify(Object.entries(instance.tags).sort()) === JSON.stringify(Object.entries(tags).sort());

const healthOf = (offer: Offer) => expectedHealth(offer, cloudLimits.diskBytes);
export const roomOn = (offer: Offer): Room => capacityOf(healthOf(offer));

/** The job's need on a new instance, if `free` holds it. */
export function needIn(demand: Demand, fleet: CloudFleet, offer: Offer, free: Room): Room | undefined {
  const { min, max = Number.POSITIVE_INFINITY } = demand.resources.memoryBytes;
  const need = needOn(demand.resources, healthOf(offer), free.gpus);
  const isChosen = isNamed(demand, fleet) || fleet.resources.memoryBytes.max !== undefined;
  const least = min ?? (isChosen ? 0 : Math.min(max, UNSTATED_MEMORY_BYTES * Math.min(1, need?.cpus ?? 1)));
  return need && need.memoryBytes >= least && holds(free, need) ? need : undefined;
}

const within = (value: number, { min = 0, max = Number.POSITIVE_INFINITY }: Range) => value >= min && value <= max;

function suitsFleet({ resources }: CloudFleet, type: InstanceType, offer: Offer): boolean {
  const hasGpus =
    !!needOn({ ...resources, memoryBytes: {} }, healthOf(offer), []) &&
    within(offer.gpus.length, resources.gpu?.count ?? {});
  return hasGpus && within(type.cpus, resources.cpus) && within(type.memoryBytes, resources.memoryBytes);
}

/** Whether the fleet, as it is now, could have launched this instance for some job. */
export function isOfFleet({ resources, instance }: CloudFleet, offer: Offer): boolean {
  const isPriced = (offer.price ?? Number.POSITIVE_INFINITY) <= maxPriceOf(instance);
  const hasParts = within(offer.cpus, resources.cpus) && !!needOn(resources, healthOf(offer), []);
  return (
    isPriced &&
    hasParts &&
    matches(instance.types, offer.type) &&
    marketsFor("auto", instance.spotPolicy).includes(offer.market)
  );
}

/** Each type of the right kind that the fleet may have, with its offers in the markets that are allowed. */
export function typesFor(
  demand: Demand,
  fleet: CloudFleet,
  { catalogue, ledger, images }: Cloud,
): { type: InstanceType; offers: Offer[] }[] {
  const allowed = marketsFor(demand.instance.spotPolicy, fleet.instance.spotPolicy);
  return (catalogue?.types ?? []).flatMap((type) => {
    const { name, arch, cpus, gpus: cards } = type;
    const gpus = cards
      ? Array.from({ length: cards.count }, (_, index) => ({
          id: String(index),
          name: cards.name,
          memoryBytes: cards.memoryBytes,
        }))
      : [];
    if (!isOfKind(demand, fleet, { type: name, arch, gpus })) return [];
    const variant = cards ? (`${arch}_gpu` as const) : arch;
    const image = fleet.images[variant] ?? images[variant] ?? PUBLIC_IMAGES[variant];
    const memoryBytes = ledger.memory[memoryKey({ type: name, image })]?.bytes ?? estimatedMemory(type);
    const offers = (catalogue?.subnets ?? []).flatMap(({ id: subnetId, zone }) =>
      allowed
        .filter((market) => type.markets.includes(market) && type.zones.includes(zone))
        .map((market): Offer => {
          const price = (market === "spot" ? type.spotPrices[zone] : type.price) ?? null;
          return { type: name, market, zone, subnetId, price, arch, cpus, memoryBytes, gpus, image };
        }),
    );
    return offers[0] && suitsFleet(fleet, type, offers[0]) ? [{ type, offers }] : [];
  });
}

/** With no price to go by, the smaller of two instances is taken for the cheaper. */
export const sizeOf = ({ cpus, memoryBytes, gpus }: Offer): number =>
  cpus + memoryBytes / (8 * GiB) + gpus.reduce((sum, card) => sum + card.memoryBytes / (2 * GiB), 0);

export const cheaperFirst = (a: Offer, b: Offer): number =>
  Number(a.price === null) - Number(b.price === null) ||
  (a.price ?? 0) - (b.price ?? 0) ||
  markets.indexOf(a.market) - markets.indexOf(b.market) ||
  sizeOf(a) - sizeOf(b);

/** Every offer that fits the job and `isWanted`. */
export function fitting(demand: Demand, fleet: CloudFleet, cloud: Cloud, isWanted = (_offer: Offer) => true): Offer[] {
  let types = typesFor(demand, fleet, cloud)
    .map(({ type, offers }) => ({ type, offers: offers.filter(isWanted) }))
    .filter(({ offers: [offer] }) => offer && needIn(demand, fleet, offer, roomOn(offer)));
  // Each of these gives way only where nothing else would do.
  const preferences: ((type: InstanceType) => boolean)[] = [
    ({ gpus }) => !gpus,
    ({ arch }) => arch === "x86",
    ({ isOdd }) => !isOdd || isNamed(demand, fleet),
  ];
  for (const prefers of preferences) {
    if (types.some(({ type }) => prefers(type))) types = types.filter(({ type }) => prefers(type));
  }
  return types.flatMap(({ offers }) => offers).sort(cheaperFirst);
}

/**
 * The offers worth trying, of those that fit: in each market a few types, so that a shortage is soon known, and none
 * far dearer than the best, unless the job has named its own price.
 */
export function shortlist(demand: Demand, fleet: CloudFleet, offers: Offer[]): Offer[] {
  const hasLimit = Number.isFinite(maxPriceOf(demand.instance, fleet.instance));
  const kept = markets.flatMap((market) => {
    const inMarket = offers.filter((offer) => offer.market === market);
    const types = [...new Set(inMarket.map(({ type }) => type))].slice(0, cloudLimits.typesTried);
    const [best] = inMarket;
    const measure = (offer: Offer) =>
      best?.price === null ? sizeOf(offer) : (offer.price ?? Number.POSITIVE_INFINITY);
    const ceiling = best && !hasLimit ? measure(best) * cloudLimits.priceSpread : Number.POSITIVE_INFINITY;
    return inMarket.filter((offer) => types.includes(offer.type) && measure(offer) <= ceiling);
  });
  return kept.sort(cheaperFirst);
}
