// The part of a host's record that says which EC2 instance it is. It is written before the launch.
import * as z from "zod";
import { grownSizes } from "../job/job.ts";
import { gpu, type Health } from "../protocol/protocol.ts";
import { architectures } from "../spec/resources.ts";
import { markets } from "./catalogue.ts";

export const tagKeys = { deployment: "berth-deployment", fleet: "berth-fleet", host: "berth-host" };

/** On a placement group, the id of the subnet that it is for. */
export const SUBNET_TAG = "berth-subnet";

/** One instance type, in one zone and one market. */
export const offer = z.object({
  type: z.string(),
  market: z.enum(markets),
  zone: z.string(),
  subnetId: z.string(),
  /** Dollars an hour, if AWS has said. */
  price: z.number().nullable(),
  arch: z.enum(architectures),
  cpus: z.number(),
  /** What its kernel is expected to see. */
  memoryBytes: z.number(),
  gpus: z.array(gpu),
  /** An AMI's id, or an SSM parameter. */
  image: z.string(),
  /** For a job on several nodes: it is launched into its subnet's placement group. */
  isInPlacementGroup: z.boolean().optional(),
});
export type Offer = z.infer<typeof offer>;

/** All that RunInstances is told. A repeat must say the very same, or EC2 refuses it. */
const launchRequest = z.object({
  clientToken: z.string(),
  type: z.string(),
  subnetId: z.string(),
  securityGroupId: z.string(),
  asksForAddress: z.boolean().optional(),
  placementGroup: z.string().optional(),
  spot: z.object({ maxPrice: z.number().optional() }).optional(),
  imageId: z.string(),
  disk: z.object({ device: z.string(), gibibytes: z.number(), kmsKeyId: z.string().optional() }),
  userData: z.string(),
  tags: z.record(z.string(), z.string()),
});
export type LaunchRequest = z.infer<typeof launchRequest>;

export const instance = offer.extend({
  clientToken: z.string(),
  /** Present until EC2's answer is known. */
  request: launchRequest.optional(),
  /** When the launch was last asked for. */
  calledAt: z.number(),
  /** Some call had no clear answer, so the instance may exist though no reply has said so. */
  mayExist: z.boolean(),
  id: z.string().optional(),
  publicAddress: z.string().optional(),
  claimedAt: z.number(),
  /** When EC2 says that it was launched, which is when its bill begins. */
  launchedAt: z.number().optional(),
  /** When Berth's own trouble last kept it from dialling this instance while it was booting. */
  linkDown: z.object({ at: z.number(), message: z.string() }).optional(),
  /** When its shim first reported it fit for work. */
  readyAt: z.number().optional(),
  idleSince: z.number().optional(),
  /** The shortest that its first jobs asked for. */
  idleSeconds: z.number().optional(),
  /** When Berth first tried to terminate it. */
  endingAt: z.number().optional(),
  /** EC2 has given its two minutes' notice. */
  noticeAt: z.number().optional(),
  /** The jobs that it was launched for, which are told if it fails. */
  jobIds: z.array(z.string()),
  /** For those of its jobs that had grown when the launch was planned: their sizes then, by job id. */
  grownJobs: z.record(z.string(), grownSizes).optional(),
  tags: z.record(z.string(), z.string()),
  diskBytes: z.number(),
  /** What is keeping it from its launch, or from its end. */
  trouble: z.object({ code: z.string(), message: z.string() }).optional(),
});
export type Instance = z.infer<typeof instance>;

/** What an instance is expected to report. */
export function expectedHealth({ arch, cpus, memoryBytes, gpus }: Offer, diskBytes: number): Health {
  const disk = { path: "/", totalBytes: diskBytes, freeBytes: diskBytes, totalInodes: 0, freeInodes: 0 };
  return { bootId: "", arch, cpus, memoryBytes, gpus, disk, evictableBytes: 0, images: [], runtimes: ["docker"] };
}

/** What EC2 says of an instance. */
export interface Observation {
  id: string;
  state: string;
  /** The host that its tag names. */
  host: string | undefined;
  clientToken: string | undefined;
  privateAddress: string | undefined;
  publicAddress: string | undefined;
  launchedAt: number | undefined;
  /** When it stopped running, if EC2 says. */
  endedAt: number | undefined;
  /** Why it is no longer running. */
  reason: { code: string; message: string } | undefined;
}

export const isAlive = ({ state }: Observation): boolean => state === "pending" || state === "running";
