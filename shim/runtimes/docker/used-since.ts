import type { Counters } from "../../host/cgroup.ts";
import type { Measurement } from "../sandbox.ts";

/**
 * What one attempt has used of a parent cgroup that earlier attempts have used too. Only root may reset the parent's
 * peak, so that figure is the attempt's own only if the attempt has raised it.
 */
export function usedSince(baseline: Counters, now: Counters, limitBytes: number): Measurement {
  const oomKills = Math.max(0, now.oomKills - baseline.oomKills);
  if (now.limitHits > baseline.limitHits) return { oomKills, peakBytes: limitBytes };
  if (now.peakBytes > baseline.peakBytes) {
    // Earlier attempts leave a little memory charged to the parent, such as cached files.
    return { oomKills, peakBytes: Math.min(now.peakBytes - baseline.chargedBytes, limitBytes) };
  }
  // A kernel before 5.19 keeps no peak.
  return { oomKills, peakBoundBytes: Math.min(now.peakBytes || limitBytes, limitBytes) };
}
