// How long a new instance has to become ready. Time that Berth itself has lost is not counted against it.
import { cloudTimeouts } from "../limits.ts";
import type { Instance } from "./instance.ts";

/** EC2 may have throttled the first calls, so a launch that has worked counts from its last one. */
const launchedAt = ({ id, calledAt, claimedAt }: Instance) => (id ? calledAt : claimedAt);

/** Berth installs its shim through `link`, so the instance's time starts again when `link` is back. */
const fairDeadline = (instance: Instance) =>
  Math.max(instance.linkDown?.at ?? 0, launchedAt(instance)) + cloudTimeouts.bootMs;

export const bootDeadline = (instance: Instance): number =>
  Math.min(fairDeadline(instance), launchedAt(instance) + cloudTimeouts.bootWithLinkDownMs);

/** False if `link` was down for so long that a missed deadline says nothing about the instance. */
export const hadTimeToBoot = (instance: Instance): boolean => bootDeadline(instance) === fairDeadline(instance);
