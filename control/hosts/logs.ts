// Gets an attempt's log off its host.
import { messageOf } from "../../core/errors.ts";
import type { Host } from "../../core/host/host.ts";
import { recordLimits, timeouts } from "../../core/limits.ts";
import type { Report } from "../../core/protocol/protocol.ts";
import { isoTime } from "../../core/units.ts";
import { willPass } from "../ports/passing-trouble.ts";
import { type Services, Unreachable } from "../ports/services.ts";

export async function storeLog(services: Services, host: Host, report: Report): Promise<void> {
  const { attemptId, log } = report;
  if (log.from === log.to) return;
  try {
    const from = await sendDirectly(services, host, report);
    if (from < log.to) await copy(services, host, attemptId, from, log.to);
  } catch (error) {
    // A job still has to end when its log cannot be stored.
    const [now, { endedAt }] = [services.clock.now(), report.evidence];
    const waitMs = willPass(error) ? timeouts.ownTroubleMs : timeouts.logStoreMs;
    if (error instanceof Unreachable || endedAt === undefined || now - endedAt < waitMs) throw error;
    const message = `The end of the log could not be stored: ${messageOf(error).slice(0, recordLimits.detailLength)}`;
    report.timeline.push({ at: isoTime(now), kind: "log_lost", message });
  }
}

/** Returns how far that got: nowhere in local mode, or from a host that has no route to S3. */
async function sendDirectly({ link, logs, log }: Services, host: Host, report: Report): Promise<number> {
  const { attemptId } = report;
  let { from, to } = report.log;
  const form = await logs.form?.(attemptId);
  while (form && from < to) {
    const sent = await link.call(host, "sendLog", { attemptId, to, form });
    if (sent.error) log.warn("host could not send a log", { host: host.name, attemptId, error: sent.error });
    if (sent.from <= from) break;
    from = sent.from;
  }
  return from;
}

async function copy({ link, logs }: Services, host: Host, attemptId: string, start: number, to: number): Promise<void> {
  // The last call finds nothing, and tells the shim that it can let the rest go.
  for (let stored = start; ; ) {
    const { from, data } = await link.call(host, "readLog", { attemptId, from: stored, to });
    if (data.length === 0) return;
    await logs.write(attemptId, from, data);
    stored = from + data.length;
  }
}
