import { describe, it } from "vitest";

const noBed = process.env.BERTH_BED_CGROUP
  ? undefined
  : (process.env.BERTH_NO_BED ?? "needs the test bed: use npm test");

/** A suite that needs the test bed, and is skipped with the reason where there is none, or it is `lacking` more. */
export function describeInBed(name, suite, lacking) {
  if (noBed ?? lacking) it(name, ({ skip }) => skip(noBed ?? lacking));
  else describe(name, suite);
}
