// The end of a running job's log, read straight from its host.
//
// On AWS a host stores its logs only once a minute. A reader who wants more asks the host, by way of the API. That
// needs no write, no doorbell and no check, so however many logs are followed, no ending waits behind one.
import { settlesWithin } from "../../core/clock.ts";
import { messageOf } from "../../core/errors.ts";
import type { Attempt } from "../../core/job/job.ts";
import { timeouts } from "../../core/limits.ts";
import type { Params, Result } from "../../core/protocol/protocol.ts";
import { type Services, Unreachable } from "../ports/services.ts";

/** Nothing if the host does not answer in time, or no longer has that part. The stored log then has to do. */
export async function readFromHost(
  { hosts, link, queues, clock, log }: Services,
  { id: attemptId, host: name }: Attempt,
  wanted: Omit<Params<"peekLog">, "attemptId">,
): Promise<Result<"peekLog"> | undefined> {
  const host = await hosts.get(name);
  // Dialling a silent host is left to the checks, since sshd locks out an address that keeps failing to log in.
  if (!host || host.silence) return undefined;
  const reading = link.call(host, "peekLog", { attemptId, ...wanted }).catch(async (error): Promise<undefined> => {
    log.warn("log not read from its host", { host: name, attemptId, error: messageOf(error) });
    if (error instanceof Unreachable) await queues.check({ hosts: [name] });
  });
  const part = (await settlesWithin(clock, timeouts.liveLogMs, reading)) ? await reading : undefined;
  return part && (part.data.length > 0 || part.isAtEnd) ? part : undefined;
}
