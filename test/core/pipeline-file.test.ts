import fc from "fast-check";
import { expect, it } from "vitest";
import { inRunningOrder } from "../../core/pipeline/graph.ts";
import { asPipelineFile } from "../../core/spec/as-file.ts";
import { parseWork, withPipelineChanges } from "../../core/spec/pipeline-file.ts";
import { describeProblem } from "../../core/spec/problems.ts";

const pipeline = (jobs, rest) => ({ type: "pipeline", defaults: { commands: "true" }, jobs, ...rest });
const problemsOf = (document) => parseWork(document).problems?.map(describeProblem);
const stepsOf = (document) => parseWork(document).value.steps;

it.each([
  [
    {
      a: { depends_on: "c" },
      b: { depends_on: "a" },
      c: { inputs: { job: "d", output: "o" }, depends_on: "b" },
      d: { outputs: "o" },
    },
    "jobs.a.depends_on[0]: makes a cycle, in which each job waits for the next: a → c → b → a.",
  ],
  [{ a: { depends_on: "a" } }, "jobs.a.depends_on[0]: makes a cycle, in which each job waits for the next: a → a."],
  [
    { split: {}, b: { depends_on: ["split", "spilt"] } },
    'jobs.b.depends_on[1]: the pipeline has no job named "spilt". The nearest is "split".',
  ],
  [
    {
      a: { outputs: ["./parts/"] },
      b: {
        inputs: [
          { job: "a", output: "parts" },
          { job: "a", output: "out" },
        ],
      },
    },
    'jobs.b.inputs[1].output: a does not declare the output "out". Its outputs are: ./parts/.',
  ],
  [
    { a: { array: 8 }, b: { array: 4, depends_on: { job: "a", same_index: true } } },
    "jobs.b.depends_on[0].same_index: needs two arrays of the same size. This array has a size of 4, and a has a size of 8.",
  ],
  [
    { a: {}, b: { array: 1, depends_on: { job: "a", same_index: true } } },
    "jobs.b.depends_on[0].same_index: needs two arrays, and a is not an array.",
  ],
  [
    { a: { array: 1 }, b: { depends_on: { job: "a", same_index: true } } },
    "jobs.b.depends_on[0].same_index: is only for an array.",
  ],
  [
    {
      a: { outputs: "o" },
      b: { outputs: "o" },
      c: {
        inputs: [
          { job: "a", output: "o" },
          { job: "b", output: "o" },
        ],
      },
    },
    "jobs.c.inputs[1]: would be put at o, which an earlier input already uses. Give it a path of its own.",
  ],
  [{ a: { inputs: ["b"] } }, expect.stringMatching(/^jobs.a.inputs\[0\]: .*as in \{ job: split, output: parts \}/)],
  [{ a: { schedule: "@daily" } }, "jobs.a.schedule: belongs at the top of the pipeline's file."],
  [{ 7: {} }, expect.stringContaining("is not a number")],
  [{ "a:b": {} }, expect.stringContaining("a job's name in a pipeline")],
  [{}, "jobs: must not be empty."],
])("names the place of the mistake in %j", (jobs, problem) => {
  expect(problemsOf(pipeline(jobs))).toEqual([problem]);
});

it("reports a mistake in the defaults once, and a job's own under its own index", () => {
  const defaults = { commands: "true", resources: { memory: "much" }, outputs: ["a"] };
  expect(problemsOf(pipeline({ a: { resources: { cpu: 1 } }, b: { outputs: ["*"] } }, { defaults }))).toEqual([
    expect.stringMatching(/^defaults\.resources\.memory: must be a size/),
    expect.stringMatching(/^jobs\.b\.outputs\[0\]: cannot be a pattern/),
  ]);
  expect(problemsOf(pipeline({ a: {} }, { image: "x" }))).toEqual([
    "image: belongs under defaults, or in one of the jobs.",
  ]);
});

it("lays each job over the defaults, and a change over each job", () => {
  const defaults = { commands: "true", image: "base", env: ["A=1", "B=1"], resources: { cpu: 2 }, outputs: "log" };
  const own = { image: null, env: { B: 2 }, resources: { memory: "1GB" }, outputs: "out" };
  const document = pipeline({ own, plain: null }, { defaults, labels: { team: "x" } });
  expect(stepsOf(withPipelineChanges(document, { env: { A: "3" } }))).toMatchObject([
    { image: undefined, env: { A: "3", B: "2" }, resources: { cpus: { min: 2 } }, outputs: ["log", "out"] },
    { image: "base", env: { A: "3", B: "1" }, outputs: ["log"], labels: { team: "x" } },
  ]);
});

it("gives the steps of a rerun the pipeline's new label, unless a step had a value of its own", () => {
  const { spec, steps } = parseWork(
    pipeline({ plain: null, own: { labels: { env: "test" } } }, { labels: { env: "dev" } }),
  ).value;
  const rerun = withPipelineChanges(asPipelineFile(spec, steps), { labels: { env: "prod" } });
  expect(stepsOf(rerun).map(({ labels }) => labels.env)).toEqual(["prod", "test"]);
});

it("takes a chain of 1,000 jobs, and no more", () => {
  const chain = (length) =>
    pipeline(
      Object.fromEntries(
        Array.from({ length }, (_, n) => [`s${n}`, n + 1 < length ? { depends_on: `s${n + 1}` } : {}]),
      ),
    );
  expect(inRunningOrder(stepsOf(chain(1000))).ordered[0].name).toBe("s999");
  expect(problemsOf(chain(1001))).toEqual(["jobs: has too many: the limit is 1,000 jobs."]);
});

it("either orders any graph, or shows a cycle that it really has", () => {
  const graphs = fc.array(fc.uniqueArray(fc.nat(5), { maxLength: 2 }), { minLength: 6, maxLength: 6 });
  fc.assert(
    fc.property(graphs, fc.boolean(), (edges, onlyForwards) => {
      const needs = edges.map((list, from) => list.filter((to) => !onlyForwards || to > from).map((to) => `s${to}`));
      const steps = needs.map((list, n) => ({ name: `s${n}`, dependsOn: list.map((job) => ({ job })) }));
      const { ordered, cycle } = inRunningOrder(steps);
      const needsOf = (name) => needs[name.slice(1)];
      if (cycle)
        return void expect(cycle.every((name, n) => needsOf(name).includes(cycle[(n + 1) % cycle.length]))).toBe(true);
      const names = ordered.map(({ name }) => name);
      expect(names).toHaveLength(6);
      expect(names.every((name, place) => needsOf(name).every((other) => names.indexOf(other) < place))).toBe(true);
    }),
  );
});

it("reads back the file that it makes of a pipeline", () => {
  const jobs = {
    a: { array: 2, outputs: "o", notify: "https://example.com/a" },
    b: {
      array: 2,
      inputs: { job: "a", output: "o", path: "p", same_index: true },
      depends_on: { job: "a", when: "ended" },
    },
  };
  const work = parseWork(pipeline(jobs, { name: "n", schedule: "@daily", depends_on: "other" })).value;
  expect(parseWork(asPipelineFile(work.spec, work.steps)).value).toEqual(work);
});

it.each([
  [{ schedule: "0 2 * *" }, /^schedule: must have five fields/],
  [{ schedule: "0 0 2 * * *" }, /^schedule: must have five fields/],
  [{ schedule: "2027-01-01T00:00:00" }, /^schedule: must have five fields/],
  [{ schedule: { cron: ["@daily", "61 * * * *"] } }, /^schedule\.cron\[1\]: is not a cron line: .*minute: 61/],
  [{ schedule: "0 0 30 2 *" }, /^schedule: names no date that exists/],
  [{ schedule: { cron: "@daily", timezone: "Paris" } }, /^schedule\.timezone: must be the name of a time zone/],
  [
    { notify: [{ url: "hooks.example.com/TOKEN" }] },
    /^notify\[0\]\.url: must be an http or https URL, or \$\{\{ secrets\.NAME \}\}\.$/,
  ],
  [{ notify: [{ url: "https://example.com", when: ["done"] }] }, /^notify\[0\]\.when.*succeeded, failed/],
])("refuses %j", (keys, message) => {
  expect(problemsOf({ commands: "true", ...keys })).toEqual([expect.stringMatching(message)]);
});
