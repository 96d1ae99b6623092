import { describe, it } from "vitest";

const noBed = process.env.BERTH_BED_CGROUP
  ? undefined
  : (process.env.BERTH_NO_BED ?? "needs the test bed: use npm test");

/** A suite that needs the test bed, and is skipped with the reason where there is none. */
export function describeInBed(name, suite) {
  if (noBed) it(name, ({ skip }) => skip(noBed));
  else describe(name, suite);
}
