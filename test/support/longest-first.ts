// Vitest starts the largest files first. These suites' files are small, but they run longest, and would end alone on one core.
import { BaseSequencer } from "vitest/node";

/** The longest comes first. */
const LONGEST = [
  "guest/guests",
  "docs/guides",
  "fleets/outages",
  "infra/hosts",
  "infra/moto",
  "bed/pulls",
  "work/ssh",
  "simulation/loads",
  "work/process",
  "shim/docker",
  "shim/process",
];

function placeOf({ moduleId }) {
  const place = LONGEST.findIndex((name) => moduleId.endsWith(`test/${name}.test.ts`));
  return place < 0 ? LONGEST.length : place;
}

export class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => placeOf(a) - placeOf(b));
  }
}
