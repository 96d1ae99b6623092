import { type FleetView, fleetOf } from "../../core/api/fleet-view.ts";
import { describeFault } from "../../core/capacity/faults.ts";
import type { CloudFleet } from "../../core/capacity/fleet.ts";
import type { Block } from "../../core/capacity/ledger.ts";
import { ANYTHING, accepts, fitting } from "../../core/capacity/offers.ts";
import { inputLimits } from "../../core/limits.ts";
import type { Services } from "../ports/services.ts";
import { readHosts } from "../queue/read-hosts.ts";
import { skipUnreadable } from "../unreadable.ts";
import { ApiError } from "./problem.ts";

export async function cloudFleets(services: Services): Promise<(CloudFleet & { problem?: string })[]> {
  const { cloud, clock } = services;
  if (!cloud) return [];
  const ledger = await cloud.store.ledger();
  return (await cloud.store.fleets(ledger, skipUnreadable(services))).map((fleet) => {
    const concerns = (block: Block) => (block.fleet ? block.fleet === fleet.name : fleet.nodes.min > 0);
    const block = ledger.blocks.findLast((one) => concerns(one) && one.until > clock.now());
    return { ...fleet, problem: block && describeFault(block) };
  });
}

export async function applyCloudFleet(services: Services, fleet: CloudFleet): Promise<FleetView> {
  const { hosts, cloud } = await readHosts(services);
  if (!cloud || !services.cloud)
    throw new ApiError(409, "Local mode launches no instances. Deploy the stack, and then run: berth use STACK");
  const own = hosts.filter((host) => host.fleet === fleet.name);
  if (own.some(({ instance }) => !instance))
    throw new ApiError(409, `${fleet.name} is a fleet of your own hosts. Give this one another name.`);
  if (fleet.nodes.min > cloud.maxInstances)
    throw new ApiError(
      400,
      `nodes: has a minimum of ${fleet.nodes.min}, but the stack's maxInstances is ${cloud.maxInstances}.`,
    );
  if (cloud.fleets.filter(({ name }) => name !== fleet.name).length >= inputLimits.cloudFleets) {
    throw new ApiError(409, `There are ${inputLimits.cloudFleets} cloud fleets already, which is the limit.`);
  }
  if (cloud.catalogue && fitting(ANYTHING, fleet, cloud).length === 0) {
    throw new ApiError(
      400,
      "In the stack's zones, no instance type matches the fleet's resources, instance_types and spot_policy. A single size must match exactly: for at least 24 GB, write 24GB..",
    );
  }
  const affordable = fitting(ANYTHING, fleet, cloud, (offer) => accepts(ANYTHING, fleet, offer));
  if (cloud.catalogue && fleet.nodes.min > 0 && affordable.length === 0)
    throw new ApiError(400, "max_price: no instance type that the fleet allows has a known price that low.");
  await services.cloud.store.apply(fleet);
  // What failed under its old settings may work now.
  await services.cloud.store.change((ledger) => ({
    ...ledger,
    blocks: ledger.blocks.filter((block) => block.fleet !== fleet.name),
  }));
  await services.queues.dispatch({});
  return fleetOf(fleet.name, own, [fleet]);
}
