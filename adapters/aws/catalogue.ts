// Reads what EC2 offers, and keeps it in the bucket for every function to share.
import { createHash } from "node:crypto";
import {
  DescribeSubnetsCommand,
  type EC2Client,
  type InstanceTypeInfo,
  paginateDescribeInstanceTypeOfferings,
  paginateDescribeInstanceTypes,
} from "@aws-sdk/client-ec2";
import type { PricingClient } from "@aws-sdk/client-pricing";
import { GetObjectCommand, NoSuchKey, PutObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import type { CloudServices } from "../../control/ports/ec2.ts";
import { willPass } from "../../control/ports/passing-trouble.ts";
import { type Catalogue, catalogue, type InstanceType, markets } from "../../core/capacity/catalogue.ts";
import type { Clock } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { MINUTE, MiB } from "../../core/units.ts";
import { onDemandPrices, spotPrices } from "./prices.ts";
import { deleteUnder } from "./s3-blobs.ts";

const FOLDER = "catalogue/";
const CACHE_MS = 5 * MINUTE;

export interface CatalogueSources {
  ec2: EC2Client;
  pricing: PricingClient;
  s3: S3Client;
  bucket: string;
  region: string;
  subnetIds: string[];
  clock: Clock;
}

export function awsCatalogue(sources: CatalogueSources): CloudServices["catalogue"] {
  const { ec2, pricing, s3, bucket: Bucket, region, subnetIds, clock } = sources;
  const version = createHash("sha256").update(subnetIds.join()).digest("hex").slice(0, 12);
  const Key = `${FOLDER}v1/${version}.json`;
  let cached: { catalogue: Catalogue; until: number } | undefined;

  async function load(): Promise<Catalogue | undefined> {
    const found = await s3.send(new GetObjectCommand({ Bucket, Key })).catch((error) => {
      if (!(error instanceof NoSuchKey)) throw error;
    });
    const text = await found?.Body?.transformToString();
    cached = text ? { catalogue: catalogue.parse(JSON.parse(text)), until: clock.now() + CACHE_MS } : undefined;
    return cached?.catalogue;
  }

  return {
    version,
    read: async () =>
      cached && cached.until > clock.now()
        ? cached.catalogue
        : load().catch((error) => cached?.catalogue ?? Promise.reject(error)),

    discard: () => deleteUnder(s3, Bucket)(FOLDER),

    async refresh(isStillWanted = async () => true) {
      const before = await load();
      const isFresh = before && clock.now() - before.readAt < cloudTimeouts.catalogueMs.types;
      const { subnets, types, readAt } = isFresh ? before : await readTypes(sources);
      // Where prices cannot be read, the last that could be stand.
      const errors: unknown[] = [];
      const orNothing = (error: unknown): undefined => void errors.push(error);
      const [prices, spot] = await Promise.all([
        isFresh && !before.priceError ? undefined : onDemandPrices(pricing, region).catch(orNothing),
        spotPrices(ec2, clock.now()).catch(orNothing),
      ]);
      const old = new Map(before?.types.map((type) => [type.name, type]));
      const priced = types.map((type) => ({
        ...type,
        price: prices ? prices.get(type.name) : old.get(type.name)?.price,
        spotPrices: (spot ? spot.get(type.name) : old.get(type.name)?.spotPrices) ?? {},
      }));
      const error = errors.find(willPass) ?? errors[0];
      const trouble = errors.length > 0 && {
        priceError: messageOf(error),
        arePricesAwaited: willPass(error) && (!before || before.arePricesAwaited),
      };
      const after: Catalogue = { format: 1, readAt, subnets, types: priced, ...trouble };
      if (!(await isStillWanted())) return;
      await s3.send(new PutObjectCommand({ Bucket, Key, Body: JSON.stringify(after) }));
      cached = undefined;
      if (trouble) throw error;
    },
  };
}

async function readTypes({ ec2: client, subnetIds, clock }: CatalogueSources) {
  const { Subnets = [] } = await client.send(new DescribeSubnetsCommand({ SubnetIds: subnetIds }));
  const subnets = Subnets.map(({ SubnetId = "", AvailabilityZone = "" }) => ({ id: SubnetId, zone: AvailabilityZone }));

  const zones = new Map<string, string[]>();
  const where = {
    LocationType: "availability-zone" as const,
    Filters: [{ Name: "location", Values: subnets.map(({ zone }) => zone) }],
  };
  for await (const page of paginateDescribeInstanceTypeOfferings({ client, pageSize: 1000 }, where)) {
    for (const { InstanceType = "", Location = "" } of page.InstanceTypeOfferings ?? [])
      zones.set(InstanceType, [...(zones.get(InstanceType) ?? []), Location]);
  }
  const types: InstanceType[] = [];
  for await (const page of paginateDescribeInstanceTypes({ client, pageSize: 100 }, {})) {
    types.push(...(page.InstanceTypes ?? []).flatMap((info) => typeOf(info, zones.get(info.InstanceType ?? "")) ?? []));
  }
  return { subnets, types, readAt: clock.now() };
}

/**
 * Nothing for a type that Berth cannot use: a Mac, part of a GPU, an accelerator that is not NVIDIA's, or an old type
 * that cannot have an encrypted disk.
 */
function typeOf(info: InstanceTypeInfo, zones: string[] | undefined): InstanceType | undefined {
  const architectures: string[] = info.ProcessorInfo?.SupportedArchitectures ?? [];
  const arch = architectures.includes("x86_64") ? "x86" : architectures.includes("arm64") ? "arm" : undefined;
  const [gpu] = info.GpuInfo?.Gpus ?? [];
  const isForeign = info.FpgaInfo ?? info.InferenceAcceleratorInfo ?? info.NeuronInfo ?? info.MediaAcceleratorInfo;
  const isWholeNvidia = gpu?.Manufacturer === "NVIDIA" && !!gpu.Count && (gpu.GpuPartitionSize ?? 1) === 1;
  if (info.EbsInfo?.EncryptionSupport === "unsupported") return undefined;
  if (!info.InstanceType || !zones || !arch || isForeign || (gpu && !isWholeNvidia)) return undefined;
  return {
    name: info.InstanceType,
    arch,
    cpus: info.VCpuInfo?.DefaultVCpus ?? 0,
    memoryBytes: (info.MemoryInfo?.SizeInMiB ?? 0) * MiB,
    gpus: gpu && { name: gpu.Name ?? "", count: gpu.Count ?? 0, memoryBytes: (gpu.MemoryInfo?.SizeInMiB ?? 0) * MiB },
    isOdd: !!info.BareMetal || !!info.BurstablePerformanceSupported || info.CurrentGeneration === false,
    markets: markets.filter((market) => info.SupportedUsageClasses?.includes(market)),
    zones,
    spotPrices: {},
  };
}
