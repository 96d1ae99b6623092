import fc from "fast-check";
import { expect, it } from "vitest";
import { layOut } from "../../web/pipeline/layout.ts";

it("puts each step in a place of its own, to the right of all that it depends on", () => {
  const holds = (picks) => {
    const needsOf = (place) => [...new Set(place > 0 ? picks[place].map((pick) => `s${pick % place}`) : [])];
    const steps = picks.map((_, place) => ({
      name: `s${place}`,
      dependsOn: needsOf(place).map((job) => ({ job })),
      inputs: [],
    }));
    const { box, corners, edges, width } = layOut(steps.toReversed());
    expect(new Set([...corners.values()].map((corner) => JSON.stringify(corner))).size).toBe(steps.length);
    expect(edges.length).toBe(steps.flatMap(({ dependsOn }) => dependsOn).length);
    for (const { from, to } of edges) {
      expect(corners.get(from).left + box.width).toBeLessThan(corners.get(to).left);
      expect(corners.get(to).left + box.width).toBeLessThanOrEqual(width);
    }
  };
  fc.assert(fc.property(fc.array(fc.array(fc.nat(99), { maxLength: 3 }), { maxLength: 40, size: "max" }), holds), {
    seed: 1,
  });
});
