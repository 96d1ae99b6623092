import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { learnedSizes, withNeedsOf } from "../../core/array/learning.ts";
import { newProgress } from "../../core/array/progress.ts";
import { spreadOf, withValue } from "../../core/array/spread.ts";
import { memoryForRerun, summaryOf } from "../../core/array/summary.ts";
import { variablesOf } from "../../core/array/variables.ts";
import { asJobFile } from "../../core/spec/as-file.ts";
import { withChanges } from "../../core/spec/changes.ts";
import { parseJob } from "../../core/spec/job-file.ts";
import { describeProblem } from "../../core/spec/problems.ts";

const parse = (file) => parseJob({ commands: "true", ...file });
const problemsOf = (file) => parse(file).problems?.map(describeProblem);

describe("an array's keys", () => {
  it.each([
    [{ array: 0 }, 0],
    [{ array: 1_000_000 }, 1_000_000],
    [{ matrix: { A: [1, 2], B: "1..12", C: "only" } }, 24],
    [{ matrix: { A: [] } }, 0],
    [{ each: ["a", "b", "c"], chunk: 2 }, 2],
  ])("%j make %i children", (file, count) => {
    expect(parse(file).value.array.count).toBe(count);
  });

  it.each([
    [{ array: 1_000_001 }, "array: must be at most 1000000."],
    [{ array: 2, each: [] }, "each: cannot go with array."],
    [{ matrix: { A: "1..1001", B: "1..1000" } }, "matrix: makes 1,001,000 children; the limit is 1,000,000 children."],
    [{ matrix: { A: "5..1" } }, "matrix.A: must be a range from low to high"],
    [{ matrix: {} }, "matrix: needs at least one variable"],
    [{ matrix: { "a-b": [1] } }, "a variable's name has letters"],
    [{ matrix: { BERTH_INDEX: [1] } }, "which is reserved"],
    [{ matrix: { A: [1] }, env: { A: "${{ secrets.a }}" } }, "env.A: holds a secret"],
    [{ each: "rows.csv" }, "each: names a file, which has not been uploaded."],
    [{ each: ["a\nb"], chunk: 1 }, "each: has an item with a line break"],
    [{ each: ["x".repeat(32 * 1024 + 1)] }, "each[0]: is over 32 KiB."],
    [{ array: 2, chunk: 2 }, "chunk: is only for an array that has each."],
    [{ matrix: { A: "0.1..0.3" } }, "matrix.A: must be a range of whole numbers"],
    [{ concurrency: 2 }, "concurrency: needs one of array, matrix and each."],
    [{ array: 2, concurrency: 0 }, "concurrency: must be at least 1."],
    [{ labels: { "a=b": "c" } }, "a label's key has letters"],
  ])("refuse %#: $1", (file, problem) => {
    expect(problemsOf(file)).toEqual([expect.stringContaining(problem)]);
  });
});

it("gives each combination of a matrix once, with the last name changing fastest", () => {
  const values = fc.uniqueArray(fc.stringMatching(/^[a-z]{1,3}$/), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(values, values, fc.integer({ min: -3, max: 3 }), (first, second, from) => {
      const { array } = parse({ matrix: { A: first, B: second, N: `${from}..${from + 1}` } }).value;
      const wanted = first.flatMap((A) => second.flatMap((B) => [from, from + 1].map((N) => ({ A, B, N: String(N) }))));
      expect(Array.from({ length: array.count }, (_, index) => variablesOf(array, index))).toMatchObject(wanted);
    }),
  );
});

it("keeps a range's leading zeros", () => {
  const { array } = parse({ matrix: { SHARD: "008..011" } }).value;
  expect([0, 3].map((index) => variablesOf(array, index).SHARD)).toEqual(["008", "011"]);
});

describe("an array learns", () => {
  /** Each size is what a child's last attempt had. The file's own is 1. */
  const learnedFrom = (sizes) => {
    const childOf = (size) => ({
      grown: size > 1 ? { memoryBytes: size } : {},
      attempts: [{ reserved: { memoryBytes: size, diskBytes: 0 } }],
    });
    return learnedSizes({}, sizes.map(childOf).reduce(withNeedsOf, newProgress(0).needs)).memoryBytes;
  };

  it.each([
    ["nothing from one outlier, though it came first", [64], undefined],
    ["nothing from two", [64, 64], undefined],
    ["nothing from a half", [1, 1, 1, 1, 4, 4, 4, 4], undefined],
    ["the size that three in a row needed", [4, 4, 4], 4],
    ["what most needed, and not the outlier's size", [1, 2, 4, 4, 64], 4],
  ])("%s", (_, sizes, learned) => {
    expect(learnedFrom(sizes)).toBe(learned);
  });
});

it("gives a spread whose ends are exact, and whose median is right to within 5%", () => {
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 100, max: 2 ** 40 }), { minLength: 1 }), (values) => {
      const sorted = values.toSorted((a, b) => b - a);
      const { least, median, most } = spreadOf(values.reduce(withValue, undefined));
      expect([least, most]).toEqual([sorted.at(-1), sorted[0]]);
      expect(Math.abs(median / sorted[values.length >> 1] - 1)).toBeLessThan(0.05);
    }),
  );
});

it("writes any spec as a job file that gives the same spec", () => {
  const oneOf = (...values) => fc.constantFrom(...values);
  const archive = { sha256: "0".repeat(64), bytes: 1024 };
  const resources = {
    cpu: oneOf(2, "0.5..", "arm", "x86:..4"),
    memory: oneOf("8GB", "1.5GB..", "7000.3KB..1TB"),
    disk: oneOf("..10GB", "0.1GB"),
    shm_size: oneOf("64MB"),
    gpu: oneOf(1, "A100,H100:2..:40GB..", { total_memory: "80GB.." }),
  };
  const keys = {
    name: oneOf("a b"),
    labels: oneOf({ run: "7" }),
    image: oneOf("python:3.13"),
    registry_auth: oneOf({ username: "u", password: "p" }),
    entrypoint: oneOf("a 'b c'"),
    shell: oneOf("bash"),
    user: oneOf("1:1"),
    working_dir: oneOf("/a", "~/b", "c"),
    env: oneOf(["A=1", "S=${{ secrets.s }}"]),
    files: oneOf(["a:b"], [{ path: "c", archive }]),
    outputs: oneOf(["out"]),
    ports: oneOf([80, "*:81", "1:2"]),
    volumes: oneOf(["/a:/b"]),
    privileged: fc.boolean(),
    role: oneOf("data"),
    resources: fc.record(resources, { requiredKeys: [] }),
    max_duration: oneOf("1h", "off"),
    stop_duration: oneOf(0, "off"),
    retry: oneOf(true, false, { duration: "1h" }, { on_events: "error", attempts: 2 }),
    on_oom: oneOf("ignore", { grow: 1.5, max: "2TB" }),
    on_disk_full: oneOf({ max: "1TB" }),
    priority: oneOf(7),
    fleets: oneOf("lab"),
    spot_policy: oneOf("auto"),
    instance_types: oneOf("m7i.*"),
    max_price: oneOf(1.5),
    idle_duration: oneOf(0, "off"),
    tags: oneOf({ team: "a" }),
    creation_policy: oneOf("reuse"),
  };
  const arrays = oneOf(
    {},
    { array: 0, concurrency: 2, max_failures: 0 },
    { matrix: { A: ["1..2"], B: "08..10", C: [] } },
    { each: [] },
    { each: { archive, count: 5, columns: ["A"] }, chunk: 2 },
  );
  fc.assert(
    fc.property(fc.record(keys, { requiredKeys: [] }), arrays, (file, array) => {
      const parsed = parse({ ...file, ...array });
      expect(parsed.problems).toBeUndefined();
      expect(parseJob(asJobFile(parsed.value))).toEqual(parsed);
    }),
  );
});

it("lays a rerun's changes over a file: maps by key, lists added to, and null taking a key away", () => {
  const file = { image: "a", env: { A: "1" }, resources: { cpu: 1, memory: 1 }, outputs: ["x"], retry: true };
  const changes = { image: "b", env: ["B=2"], resources: { memory: 8 }, outputs: "y", retry: null };
  expect(withChanges(file, changes)).toEqual({
    image: "b",
    env: { A: "1", B: "2" },
    resources: { cpu: 1, memory: 8 },
    outputs: ["x", "y"],
  });
});

it.each([
  ["comands", 'The nearest is "commands".'],
  ["timeout", 'The nearest is "max_duration".'],
  ["annotations", ""],
  ["queue", ""],
])("suggests a key for %s only if it is near or means the same", (key, suggestion) => {
  expect(problemsOf({ [key]: 1 })).toEqual([`${key}: unknown key. ${suggestion}`.trim()]);
});

it.each([
  ["its children outgrew 64 MiB between two samples", 64 * 2 ** 20, "128MB"],
  ["only hosts ran out of memory", 0, undefined],
  ["it was stored with only its peaks", undefined, "32MB"],
])("advises an array's memory for a rerun when %s", (_, outgrownBytes, memory) => {
  const peakMemoryBytes = withValue(undefined, 16 * 2 ** 20);
  const progress = { ...newProgress(1), ended: { oom_killed: 1 }, peakMemoryBytes, outgrownBytes };
  expect(memoryForRerun(summaryOf(progress, 1))).toBe(memory);
});
