// What EC2 offers in the stack's subnets, and for how much. A price that AWS has not given is absent, never guessed.
import * as z from "zod";
import { architectures } from "../spec/resources.ts";

export const markets = ["spot", "on-demand"] as const;
export type Market = (typeof markets)[number];

export const instanceType = z.object({
  name: z.string(),
  arch: z.enum(architectures),
  cpus: z.number(),
  /** The nominal figure. The kernel sees less. */
  memoryBytes: z.number(),
  gpus: z.object({ name: z.string(), count: z.number(), memoryBytes: z.number() }).optional(),
  /** Metal, burstable, or of an old generation. */
  isOdd: z.boolean(),
  markets: z.array(z.enum(markets)),
  zones: z.array(z.string()),
  /** Dollars an hour. The spot prices are by zone. */
  price: z.number().optional(),
  spotPrices: z.record(z.string(), z.number()),
});
export type InstanceType = z.infer<typeof instanceType>;

export const catalogue = z.object({
  format: z.literal(1),
  /** When the types and their on-demand prices were read. */
  readAt: z.number(),
  subnets: z.array(z.object({ id: z.string(), zone: z.string() })),
  types: z.array(instanceType),
  /** Why some prices are missing or old. */
  priceError: z.string().optional(),
  /** Some prices have never been read, because of trouble that should pass. */
  arePricesAwaited: z.boolean().optional(),
});
export type Catalogue = z.infer<typeof catalogue>;
