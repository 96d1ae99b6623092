import type { Cloud } from "../../core/cloud/offers.ts";
import { messageOf } from "../../core/errors.ts";
import type { Host } from "../../core/host.ts";
import type { Services } from "../services.ts";

/** Every host, and on AWS all that placement needs to know about EC2. */
export async function survey({ hosts, cloud, log }: Services): Promise<{ hosts: Host[]; cloud?: Cloud }> {
  if (!cloud) return { hosts: await hosts.all() };
  const [ledger, listed] = await Promise.all([cloud.store.ledger(), hosts.names()]);
  // The index may not show an instance that the last pass launched.
  const [fleets, found] = await Promise.all([
    cloud.store.fleets(ledger),
    hosts.getAll([...listed, ...Object.keys(ledger.slots)]),
  ]);
  const unread = (error: unknown): undefined => void log.error("catalogue not read", { error: messageOf(error) });
  const catalogue = fleets.length > 0 ? await cloud.catalogue.read().catch(unread) : undefined;
  const withRules = (host: Host) =>
    host.instance ? { ...host, rules: fleets.find(({ name }) => name === host.fleet)?.rules } : host;
  const { maxInstances, images } = cloud.settings;
  return { hosts: found.map(withRules), cloud: { fleets, ledger, catalogue, maxInstances, images } };
}
