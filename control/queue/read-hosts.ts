import type { Cloud } from "../../core/capacity/offers.ts";
import { messageOf } from "../../core/errors.ts";
import type { Host } from "../../core/host/host.ts";
import type { Services } from "../ports/services.ts";
import type { OnUnreadable } from "../ports/store.ts";
import { skipUnreadable } from "../unreadable.ts";

/**
 * Every host, and on AWS all that placement needs to know about EC2. With `changed`, it reads only those hosts and the
 * ones that the index shows to have changed since this process last asked.
 */
export async function readHosts(
  services: Services,
  changed?: string[],
): Promise<{ hosts: Host[]; cloud?: Cloud; unreadable: string[] }> {
  const { hosts, cloud, log } = services;
  const [ledger, entries, applied] = await Promise.all([
    cloud?.store.ledger(),
    hosts.entries(),
    changed ? [] : hosts.newNames(),
  ]);
  const skipInto =
    (names: string[]): OnUnreadable =>
    (error) => {
      skipUnreadable(services)(error);
      names.push(error.id);
    };
  const unreadable: string[] = [];
  const skip = skipInto(unreadable);
  // The index may not show an instance that the last pass launched, or a host that has just been applied.
  const indexed = new Set(entries.map(({ id }) => id));
  const unlisted = [...Object.keys(ledger?.slots ?? {}), ...applied].filter((name) => !indexed.has(name));
  const reading = changed
    ? hosts.getListed([...entries, ...[...unlisted, ...changed].map((id) => ({ id }))], skip)
    : hosts.getAll([...indexed, ...unlisted], skip);
  if (!cloud || !ledger) return { hosts: await reading, unreadable };
  const unreadableFleets: string[] = [];
  const [fleets, found] = await Promise.all([cloud.store.fleets(ledger, skipInto(unreadableFleets)), reading]);
  const unread = (error: unknown): undefined => void log.error("catalogue not read", { error: messageOf(error) });
  const catalogue = fleets.length > 0 ? await cloud.catalogue.read().catch(unread) : undefined;
  const withRules = (host: Host) =>
    host.instance ? { ...host, rules: fleets.find(({ name }) => name === host.fleet)?.rules } : host;
  const { maxInstances, images } = cloud.settings;
  return {
    hosts: found.map(withRules),
    cloud: { fleets, unreadableFleets, ledger, catalogue, maxInstances, images },
    unreadable,
  };
}
