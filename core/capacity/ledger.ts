// One record for all of a stack's instances. Indexes lag, so it is this record's revision that keeps the caps.
import * as z from "zod";
import { cloudTimeouts } from "../limits.ts";
import { markets } from "./catalogue.ts";
import { type LaunchFault, launchFault, NOT_DIALLED, quotaOf } from "./faults.ts";
import type { CloudFleet } from "./fleet.ts";
import type { Offer } from "./instance.ts";

/** Offers that are not to be tried for a while: those that match every field that it has. */
const block = launchFault.extend({
  until: z.number(),
  fleet: z.string().optional(),
  market: z.enum(markets).optional(),
  type: z.string().optional(),
  zone: z.string().optional(),
  image: z.string().optional(),
  /** Types under this quota that have at least this many CPUs. */
  quota: z.object({ name: z.string(), cpus: z.number() }).optional(),
  /** Only launches into a placement group, which can be full while its zone is not. */
  isInPlacementGroup: z.boolean().optional(),
  /** Only launches for `nodes.min`, which have no job to give up. */
  onlyWarm: z.boolean().optional(),
});
export type Block = z.infer<typeof block>;

export const ledger = z.object({
  format: z.literal(1),
  revision: z.number(),
  /** By host name. A slot is taken before its host's record is made, and freed only after that is deleted. */
  slots: z.record(z.string(), z.object({ at: z.number(), id: z.string().optional() })),
  /** The cloud fleets that have records of their own. */
  fleetNames: z.array(z.string()),
  blocks: z.array(block),
  /** The least memory that hosts have reported, by type and image. */
  memory: z.record(z.string(), z.object({ bytes: z.number(), at: z.number() })),
  /** When the last launch was due, which spaces the next. */
  pacedAt: z.number(),
  /** The stack's SSH key for its instances. The private half is a secret of this name. */
  key: z.object({ name: z.string(), public: z.string() }).optional(),
  /** The stack is being destroyed. */
  isClosed: z.boolean().optional(),
  catalogue: z
    .object({
      version: z.string(),
      dueAt: z.number(),
      error: z.string().optional(),
      willPass: z.boolean().optional(),
      /** The time of the `error`. Format 1 did not store it. */
      failedAt: z.number().optional(),
    })
    .optional(),
});
export type Ledger = z.infer<typeof ledger>;

export const emptyLedger = (): Ledger => ({
  format: 1,
  revision: 0,
  slots: {},
  fleetNames: [],
  blocks: [],
  memory: {},
  pacedAt: 0,
});

/** A name is never used again, so nothing that is late can mistake one host for another. */
export const slotName = (fleet: string, unique: string): string => `${fleet}-${unique}`;
const fleetOfSlot = (name: string): string => name.slice(0, name.lastIndexOf("-"));

export function slotsLeft({ slots }: Ledger, { name, nodes }: CloudFleet, maxInstances: number) {
  const taken = Object.keys(slots);
  const inFleet = (nodes.max ?? Number.POSITIVE_INFINITY) - taken.filter((slot) => fleetOfSlot(slot) === name).length;
  return { inFleet, inStack: maxInstances - taken.length };
}

export function withSlot(before: Ledger, name: string, fleet: CloudFleet, maxInstances: number, now: number): Ledger {
  const { inFleet, inStack } = slotsLeft(before, fleet, maxInstances);
  if (before.isClosed || name in before.slots || Math.min(inFleet, inStack) <= 0) return before;
  const { launchSpacingMs, launchBurst } = cloudTimeouts;
  const pacedAt = Math.max(before.pacedAt, now - launchBurst * launchSpacingMs) + launchSpacingMs;
  return { ...before, pacedAt, slots: { ...before.slots, [name]: { at: now } } };
}

export function withoutSlots(before: Ledger, names: string[]): Ledger {
  const kept = Object.entries(before.slots).filter(([name]) => !names.includes(name));
  return kept.length === Object.keys(before.slots).length ? before : { ...before, slots: Object.fromEntries(kept) };
}

/**
 * The ledger as a dispatch pass should see it. A slot whose host has no record yet is the launcher's work in progress.
 * Were it counted, the fleet would seem full, and another instance would be ended to make way.
 */
export const withoutSlotsInFlight = (before: Ledger, hostNames: string[]): Ledger =>
  withoutSlots(
    before,
    Object.keys(before.slots).filter((name) => !before.slots[name]?.id && !hostNames.includes(name)),
  );

/** Remembers a fault, for as wide a range of offers as would meet it too. */
export function withFault(
  before: Ledger,
  fault: LaunchFault,
  fleet: string,
  offer: Offer,
  isWarm: boolean,
  now: number,
): Ledger {
  const { market, type, zone, cpus, image, isInPlacementGroup } = offer;
  const isOfImage = fault.message.startsWith(`${image}:`) || /AMI/.test(fault.code);
  const refused = isOfImage ? { image } : /^(InvalidParameter|Unsupported)/.test(fault.code) ? { type } : {};
  const scopes: Record<LaunchFault["kind"], Partial<Block>> = {
    shortage:
      fault.code === "InsufficientFreeAddressesInSubnet" ? { zone } : { market, type, zone, isInPlacementGroup },
    quota: { market, quota: { name: quotaOf(type), cpus } },
    setup: { fleet, market, isInPlacementGroup, ...refused, until: now + cloudTimeouts.setupBlockMs },
    throttled: isOfImage ? { image } : { market, type, zone },
    boot: { type, zone },
    small: { type },
  };
  // If Berth cannot dial, no other offer would do better, and each instance is billed while it waits in vain.
  const scope = fault.code === NOT_DIALLED ? { until: now + cloudTimeouts.notDialledBlockMs } : scopes[fault.kind];
  const added: Block[] = [{ ...fault, until: now + cloudTimeouts.blockMs, ...scope }];
  if (isWarm && fault.kind !== "shortage" && fault.kind !== "throttled")
    added.push({ ...fault, fleet, onlyWarm: true, until: now + cloudTimeouts.warmBlockMs });
  return { ...before, blocks: [...before.blocks.filter(({ until }) => until > now), ...added].slice(-BLOCKS_KEPT) };
}

/** At under a kilobyte each, well inside an item. */
const BLOCKS_KEPT = 200;

export function blockOn(
  { blocks }: Ledger,
  fleet: string,
  offer: Offer,
  isWarm: boolean,
  now: number,
): Block | undefined {
  return blocks.findLast(
    (one) =>
      one.until > now &&
      (isWarm || !one.onlyWarm) &&
      (one.fleet ?? fleet) === fleet &&
      (offer.isInPlacementGroup || !one.isInPlacementGroup) &&
      (["market", "type", "zone", "image"] as const).every((field) => (one[field] ?? offer[field]) === offer[field]) &&
      (!one.quota || (one.quota.name === quotaOf(offer.type) && offer.cpus >= one.quota.cpus)),
  );
}

/** Whether such an instance counts toward the quota that the block is about. */
export const isUnder = ({ quota, market }: Block, offer: Offer): boolean =>
  quota?.name === quotaOf(offer.type) && market === offer.market;

export const memoryKey = ({ type, image }: Pick<Offer, "type" | "image">): string => `${type} ${image}`;

export function withMemory(before: Ledger, offer: Offer, bytes: number, now: number): Ledger {
  const fresh = Object.entries(before.memory).filter(([, { at }]) => now - at < cloudTimeouts.memoryMs);
  const [, known] = fresh.find(([key]) => key === memoryKey(offer)) ?? [];
  if (known && known.bytes <= bytes) return before;
  return { ...before, memory: Object.fromEntries([...fresh.slice(-300), [memoryKey(offer), { bytes, at: now }]]) };
}
