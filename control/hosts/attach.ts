// Lets a user's short-lived key into one attempt, and takes it off the host again.

import type { Host } from "../../core/host/host.ts";
import { timeouts } from "../../core/limits.ts";
import type { Access } from "../../core/protocol/attach.ts";
import type { Services } from "../ports/services.ts";

export async function addAttachKey(
  { hosts, link, clock }: Services,
  found: Host,
  attemptId: string,
  publicKey: string,
): Promise<Access> {
  if (!found.ssh) return { attemptId, hops: [] };
  // The expiry is recorded first, so that a check will remove the key. It is set well ahead, so that few keys cost a write.
  const until = clock.now() + 2 * timeouts.attachKeyMs;
  const noted = (host: Host) =>
    (host.guestsUntil ?? 0) > until - timeouts.attachKeyMs / 2 ? host : { ...host, guestsUntil: until };
  await hosts.update(found.name, noted, found);
  const refusals = await link.changeAttachKeys(found, { admit: { attemptId, publicKey } });
  const hops = found.ssh.hops.map(({ keys: _, ...hop }, index) => ({
    ...hop,
    hostname: found.instance?.publicAddress ?? hop.hostname,
    refusal: refusals[index] || undefined,
  }));
  return { attemptId, hops };
}

export async function removeExpiredAttachKeys({ hosts, link, clock }: Services, host: Host): Promise<void> {
  const { guestsUntil } = host;
  if (guestsUntil === undefined || clock.now() < guestsUntil) return;
  await link.changeAttachKeys(host, {});
  await hosts.update(host.name, (latest) =>
    latest.guestsUntil === guestsUntil ? { ...latest, guestsUntil: undefined } : latest,
  );
}
