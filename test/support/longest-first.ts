// Vitest starts the largest files first, but a file's size says little about how long it runs.
import { BaseSequencer } from "vitest/node";

/** These run longest, so each would end alone on one core if it started late. They start in this order. */
const LONGEST = [
  "guest/guests",
  "docs/guides",
  "simulation/loads",
  "infra/hosts",
  "infra/moto",
  "work/ssh",
  "fleets/outages",
  "work/container",
  "bed/pulls",
  "work/process",
  "shim/process",
  "shim/docker",
  "bed/verdicts",
  "simulation/simulation",
];

/** Most of those files wait much of the time. If they all ran together the cores would be idle, so others come between them. */
const SPACING = 6;

export class LongestFirst extends BaseSequencer {
  async sort(files) {
    const bySize = await super.sort(files);
    const placeOf = (file) => {
      const rank = LONGEST.findIndex((name) => file.moduleId.endsWith(`test/${name}.test.ts`));
      return rank < 0 ? bySize.indexOf(file) + 1 : rank * SPACING;
    };
    return bySize.toSorted((a, b) => placeOf(a) - placeOf(b));
  }
}
