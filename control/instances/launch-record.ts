// The record of a host that is about to be launched, with the exact request for it.
import { randomUUID } from "node:crypto";
import type { Instance, LaunchRequest } from "../../core/capacity/instance.ts";
import type { Ledger } from "../../core/capacity/ledger.ts";
import { describeOffer } from "../../core/capacity/offer-name.ts";
import type { Launch } from "../../core/capacity/scaling.ts";
import { tagsFor } from "../../core/capacity/tags.ts";
import { INSTANCE_USER, userData } from "../../core/capacity/user-data.ts";
import { type Host, newHost } from "../../core/host/host.ts";
import { cloudLimits } from "../../core/limits.ts";
import { requestOf } from "../../core/queue/sizing.ts";
import { GiB } from "../../core/units.ts";
import { newHostIdentity } from "../hosts/identity.ts";
import type { LaunchSettings } from "../ports/ec2.ts";
import type { ServicesWithEc2 } from "../ports/services.ts";

export type InstanceHost = Host & { instance: Instance };
export const isInstance = (host: Host | undefined): host is InstanceHost => !!host?.instance;

export const describeInstance = ({ instance }: InstanceHost) =>
  describeOffer(instance) + (instance.id ? ` (${instance.id})` : "");

/** EC2 refuses a highest price of $0.001 or less. No instance costs the upper bound, which keeps exponents out. */
const asSpotPrice = (dollars: number) => Math.min(Math.max(dollars, 0.0011), 10_000);

export function newInstanceHost(
  { cloud: { settings }, clock, log }: ServicesWithEc2,
  name: string,
  { fleet, offer, jobs, maxPrice }: Launch,
  image: { id: string; device: string; gibibytes: number },
  { asksForAddress, stackTags, refusal }: LaunchSettings,
  key: NonNullable<Ledger["key"]>,
  placementGroup?: string,
): { host: InstanceHost; request: LaunchRequest } {
  const asked = jobs.map((job) => requestOf(job).diskBytes.min ?? 0);
  const wanted = Math.max(
    asked.reduce((sum, bytes) => sum + bytes, 0),
    fleet.resources.diskBytes.min ?? 0,
  );
  const isUnstated = !fleet.resources.diskBytes.min && (asked.includes(0) || jobs.length === 0);
  // The image's own size is room for the system, and the filesystem takes a little of the rest.
  const gibibytes = Math.max(
    image.gibibytes + Math.ceil((wanted * 1.02) / GiB),
    isUnstated ? cloudLimits.defaultDiskBytes / GiB : 0,
  );
  const tags = jobs[0]?.spec.instance.tags ?? {};
  const { tags: allTags, dropped } = tagsFor(
    { deployment: settings.deployment, fleet: fleet.name, host: name },
    { stack: stackTags, job: tags, fleet: fleet.instance.tags },
  );
  if (dropped.length > 0) log.warn("no room for some of the stack's tags", { host: name, dropped });
  if (refusal) log.warn("the stack's tags or routes were not read", { host: name, error: refusal });
  const request: LaunchRequest = {
    clientToken: randomUUID(),
    type: offer.type,
    subnetId: offer.subnetId,
    securityGroupId: settings.securityGroupId,
    asksForAddress,
    placementGroup,
    spot: offer.market === "spot" ? { maxPrice: maxPrice && asSpotPrice(maxPrice) } : undefined,
    imageId: image.id,
    disk: { device: image.device, gibibytes, kmsKeyId: settings.kmsKeyId },
    userData: userData(key.public),
    tags: allTags,
  };
  const idleSeconds = jobs.flatMap(({ spec: { instance } }) =>
    typeof instance.idleSeconds === "number" ? instance.idleSeconds : [],
  );
  const grownJobs = jobs.filter(({ grown }) => grown.memoryBytes || grown.diskBytes);
  const instance: Instance = {
    ...offer,
    clientToken: request.clientToken,
    request,
    claimedAt: clock.now(),
    calledAt: clock.now(),
    mayExist: false,
    jobIds: jobs.map(({ id }) => id),
    ...(grownJobs.length > 0 && { grownJobs: Object.fromEntries(grownJobs.map(({ id, grown }) => [id, grown])) }),
    tags,
    diskBytes: Math.max(wanted, ((gibibytes - image.gibibytes) * GiB) / 1.02),
    idleSeconds: idleSeconds.length > 0 ? Math.min(...idleSeconds) : undefined,
  };
  // The address follows.
  const hops = [{ hostname: "pending", port: 22, user: INSTANCE_USER, keys: [key.name], hostKeys: [] }];
  const ssh = { hops, ...newHostIdentity(), env: fleet.env, node: fleet.node };
  return { host: { ...newHost(name, fleet.name), ssh, instance }, request };
}
