import fc from "fast-check";
import { expect, it } from "vitest";
import { isSelected } from "../../core/api/selectors.ts";
import { digestsOf, digestTestFor } from "../../core/job/digests.ts";
import { refused } from "../../core/job/lifecycle.ts";
import { viewOf } from "../../core/job/view.ts";
import { verdictOf } from "../../core/verdict/verdict.ts";
import { queuedJob } from "../support/records.ts";

const oneOf = fc.constantFrom;
const someOf = (...values) => fc.subarray(values, { minLength: 1, maxLength: 2 });

const OWNERS = ["a", "b", "arn:aws:iam::123456789012:user/a"];
const REASONS = ["completed", "oom_killed", "stopped", "skipped"];
const plain = queuedJob();

const job = fc
  .record({
    owner: oneOf(...OWNERS),
    team: oneOf(undefined, "a", "b"),
    labels: oneOf(undefined, { a: "1" }, { a: "2", b: "1" }),
    reason: oneOf(undefined, ...REASONS),
  })
  .map(({ labels, reason, ...holder }) => {
    const queued = { ...plain, ...holder, spec: { ...plain.spec, labels } };
    return reason ? refused(queued, verdictOf(reason, "run", "It has ended."), 0) : queued;
  });

const selectors = fc.record(
  {
    owner: oneOf(...OWNERS),
    team: oneOf("default", "a"),
    label: someOf("a", "a=1", "b"),
    state: someOf("queued", "succeeded", "failed", "stopped"),
    reason: someOf(...REASONS),
  },
  { requiredKeys: [] },
);

it("rules out only jobs that the selectors do not take, and all of those unless a selector takes jobs with no failure", () => {
  const hasNoDigest = (value) => ["queued", "succeeded", "completed"].includes(value);
  fc.assert(
    fc.property(job, selectors, (record, { state, reason, ...rest }) => {
      const digested = {
        ...rest,
        ...(!state?.some(hasNoDigest) && { state }),
        ...(!reason?.some(hasNoDigest) && { reason }),
      };
      expect(digestTestFor({ ...rest, state, reason })(digestsOf(record))).toBe(
        isSelected(viewOf(record, 0), digested, 0),
      );
    }),
    { numRuns: 3000 },
  );
});

it("rules out no job whose entry has no digests", () => {
  expect(digestTestFor({ owner: "a", reason: ["oom_killed"] })(undefined)).toBe(true);
});
