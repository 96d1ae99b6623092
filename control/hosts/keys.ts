// Deletes the private keys that no SSH host uses any more.
import type { Host } from "../../core/host/host.ts";
import { INSTANCE_KEYS, KEYS_FOLDER, keyPath } from "../../core/host/ssh.ts";
import { timeouts } from "../../core/limits.ts";
import { HOUR, MINUTE } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { skipUnreadable } from "../unreadable.ts";

export function keysOf(hosts: Host[]): string[] {
  const hopsOf = ({ ssh, enrolment }: Host) => [...(ssh?.hops ?? []), ...(enrolment?.pending?.hops ?? [])];
  return hosts.flatMap((host) => hopsOf(host).flatMap(({ keys }) => keys.map((name) => keyPath(host.fleet, name))));
}

/** Deletes those of the keys at `paths` that no host uses now. */
export async function dropUnusedKeys({ hosts, secrets }: Services, paths: string[]): Promise<void> {
  const used = new Set(keysOf(await hosts.all()));
  await inParallel(
    [...new Set(paths)].filter((path) => !used.has(path)),
    (path) => secrets.delete(path),
  );
}

/** Whoever takes a key's last host away may die before they delete the key. The sweeps in each hour's first minute look for such keys. */
export async function sweepKeys(services: Services): Promise<void> {
  const now = services.clock.now();
  if (now % HOUR >= MINUTE) return;
  const paths = (await services.secrets.list(KEYS_FOLDER))
    // A fleet's keys are stored before its hosts are.
    .filter(({ updatedAt }) => now - Date.parse(updatedAt) > timeouts.unusedKeyMs)
    .map(({ name }) => KEYS_FOLDER + name)
    .filter((path) => !path.startsWith(keyPath(INSTANCE_KEYS, "")));
  // A host whose record cannot be read may use any of them, so then none is deleted.
  if (paths.length > 0) await dropUnusedKeys(services, paths).catch(skipUnreadable(services));
}
