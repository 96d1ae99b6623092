// Prices of Linux instances, in dollars an hour.
import { type EC2Client, paginateDescribeSpotPriceHistory } from "@aws-sdk/client-ec2";
import { type PricingClient, paginateGetProducts } from "@aws-sdk/client-pricing";
import * as z from "zod";

/** The Price List API is in three regions only, and each has every region's prices. */
export const pricingRegionFor = (region: string): string =>
  ({ eu: "eu-central-1", ap: "ap-south-1" })[region.slice(0, 2)] ?? "us-east-1";

const dimension = z.object({ pricePerUnit: z.object({ USD: z.coerce.number().optional() }) });
const product = z.object({
  product: z.object({ attributes: z.object({ instanceType: z.string().optional() }) }),
  terms: z.object({
    OnDemand: z.record(z.string(), z.object({ priceDimensions: z.record(z.string(), dimension) })).default({}),
  }),
});

export async function onDemandPrices(client: PricingClient, regionCode: string): Promise<Map<string, number>> {
  const wanted = {
    regionCode,
    operatingSystem: "Linux",
    tenancy: "Shared",
    preInstalledSw: "NA",
    capacitystatus: "Used",
    marketoption: "OnDemand",
  };
  const Filters = Object.entries(wanted).map(([Field, Value]) => ({ Type: "TERM_MATCH" as const, Field, Value }));
  const prices = new Map<string, number>();
  for await (const { PriceList = [] } of paginateGetProducts(
    { client, pageSize: 100 },
    { ServiceCode: "AmazonEC2", Filters },
  )) {
    for (const text of PriceList) {
      const {
        product: { attributes },
        terms,
      } = product.parse(JSON.parse(String(text)));
      const [price] = Object.values(terms.OnDemand).flatMap(({ priceDimensions }) => Object.values(priceDimensions));
      // Zero stands for a type that is not sold that way.
      if (attributes.instanceType && price?.pricePerUnit.USD)
        prices.set(attributes.instanceType, price.pricePerUnit.USD);
    }
  }
  return prices;
}

/** By type, and then by zone. */
export async function spotPrices(client: EC2Client, now: number): Promise<Map<string, Record<string, number>>> {
  const prices = new Map<string, Record<string, number>>();
  // A history that starts now is the present price of each.
  const query = { StartTime: new Date(now), ProductDescriptions: ["Linux/UNIX"] };
  for await (const page of paginateDescribeSpotPriceHistory({ client, pageSize: 1000 }, query)) {
    for (const { InstanceType = "", AvailabilityZone = "", SpotPrice } of page.SpotPriceHistory ?? []) {
      if (Number(SpotPrice) > 0)
        prices.set(InstanceType, { [AvailabilityZone]: Number(SpotPrice), ...prices.get(InstanceType) });
    }
  }
  return prices;
}
