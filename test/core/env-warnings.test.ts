import fc from "fast-check";
import { expect, it } from "vitest";
import { specOf } from "../support/records.ts";

it.each([
  [["PATH=/extra:${PATH}"], "value of PATH refers"],
  [["PATH=/extra:$PATH"], "value of PATH refers"],
  [["OUT=${ANYTHING}/out"], "value of OUT refers"],
  [["SEED=${SEED:-1}"], "value of SEED refers"],
  [{ CACHE: "$HOME/.cache", RUN: "$BERTH_JOB_ID" }, "values of CACHE, RUN refer"],
  [["DATA=/data", "TRAIN=$DATA/train"], "value of TRAIN refers"],
  [[..."ABCDEFG"].map((name) => `${name}=\${X}`), "values of A, B, C, D, E and 2 more refer"],
])("warns that %j is not expanded", (env, warning) => {
  expect(specOf({ env }).warnings).toEqual([expect.stringContaining(warning)]);
});

it.each(["pa$$word", "$2b$12$abcdef", "^start.*end$", "$5", "${{ secrets.db }}", "$${{ secrets.db }}", "$constructor"])(
  "has no warning about the value %j",
  (value) => {
    expect(specOf({ env: { V: value } }).warnings).toEqual([]);
  },
);

it("leaves any value as it was written, and quotes none of it in the warning", () => {
  const text = fc.string({ unit: fc.constantFrom(..."$}:-/ a_1é") });
  fc.assert(
    fc.property(text, text, (before, after) => {
      const value = `${before}\${hunter2}${after}`;
      const { env, warnings } = specOf({ env: { V: value } });
      expect([env.V, warnings]).toEqual([value, [expect.not.stringContaining("hunter2")]]);
    }),
  );
});
