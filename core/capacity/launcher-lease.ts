// Two launchers at once would each launch an instance for the same job. The caps on instances do not rest on this lease.
import * as z from "zod";

export const launcherLease = z.object({
  format: z.literal(1),
  revision: z.number(),
  until: z.number(),
  /** Another launcher found the lease taken, and has left its work to the holder. */
  isWantedAgain: z.boolean(),
});
export type LauncherLease = z.infer<typeof launcherLease>;

export const FREE_LEASE: LauncherLease = { format: 1, revision: 0, until: 0, isWantedAgain: false };

export function taken(lease: LauncherLease, until: number, now: number): LauncherLease {
  if (lease.until <= now) return { ...lease, until, isWantedAgain: false };
  return lease.until === until || lease.isWantedAgain ? lease : { ...lease, isWantedAgain: true };
}

export const released = (lease: LauncherLease, until: number): LauncherLease =>
  lease.until === until ? { ...lease, until: 0 } : lease;
