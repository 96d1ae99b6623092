// How long a new instance has to become ready.
import { cloudPatience } from "../limits.ts";
import type { Instance } from "./instance.ts";

/** Berth installs its shim through `link`, so the instance's time starts again when `link` is back. */
const fairDeadline = ({ claimedAt, linkDown }: Instance) => (linkDown?.at ?? claimedAt) + cloudPatience.bootMs;

export const bootDeadline = (instance: Instance): number =>
  Math.min(fairDeadline(instance), instance.claimedAt + cloudPatience.bootWithLinkDownMs);

/** False if `link` was down for so long that a missed deadline says nothing about the instance. */
export const hadTimeToBoot = (instance: Instance): boolean => bootDeadline(instance) === fairDeadline(instance);
