// Apart from the schemas, which the commands that only show a job need not load.
import type { Offer } from "./instance.ts";

export const describeOffer = ({ type, market, zone }: Pick<Offer, "type" | "market" | "zone">): string =>
  `${market} ${type} in ${zone}`;
