import { silentTogether, withSharedSilence } from "../../core/host/silence.ts";
import { batchSizes } from "../../core/limits.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import type { Listed } from "../ports/store.ts";
import { skipUnreadable } from "../unreadable.ts";

export async function sweepHosts(services: Services): Promise<void> {
  const entries = await services.hosts.entries();
  const names = entries.map(({ id }) => id);
  for (let start = 0; start < names.length; start += batchSizes.hostsPerCheck) {
    await services.queues.check({ hosts: names.slice(start, start + batchSizes.hostsPerCheck) });
  }
  await noteSharedSilence(services, entries);
}

/** A check sees only its own host, so the sweep tells each host whether it is silent alone. */
async function noteSharedSilence(services: Services, entries: Listed[]): Promise<void> {
  const { hosts, log, measure } = services;
  const silent = silentTogether(await hosts.getListed(entries, skipUnreadable(services)));
  if (silent.length === 0) return;
  await inParallel(silent, (host) => hosts.update(host.name, withSharedSilence, host));
  log.warn("hosts are silent together", {
    fleets: [...new Set(silent.map(({ fleet }) => fleet))],
    count: silent.length,
  });
  measure("HostsSilentTogether", silent.length);
}
