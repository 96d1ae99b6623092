import { expect, it } from "vitest";
import { stateMachine } from "../../core/stack/state-machine.ts";
import { DAY, MINUTE } from "../../core/units.ts";
import { Interpreter } from "../../local/states/interpreter.ts";
import { ManualClock } from "../support/manual-clock.ts";

/** Runs Berth's machine for a day, with `answer` in place of the steps. */
async function execute(answer) {
  const clock = new ManualClock();
  const [calls, endings] = [[], []];
  const interpreter = new Interpreter(stateMachine("steps"), {
    clock,
    onEnd: (ending) => endings.push(ending),
    async invoke(event) {
      calls.push({ ...event, at: clock.now() });
      const outcome = answer(event.step, calls.filter(({ step }) => step === event.step).length);
      if (outcome && event.token) interpreter.succeed(event.token, outcome);
      return outcome;
    },
  });
  interpreter.start("one", { attemptId: "a-1", generation: 1 });
  interpreter.start("one", { attemptId: "a-1", generation: 1 });
  await clock.advance(DAY);
  const timesOf = (name) => calls.filter(({ step }) => step === name).map(({ at }) => at / 1000);
  return { interpreter, calls, timesOf, endings, last: endings[0]?.states.at(-1) };
}

const PROCEED = { next: "proceed" };
const ending = (reason) => ({ next: "end", reason });

it.each([
  ["completed", "Completed"],
  ["oom_killed", "OutOfMemory"],
  ["disk_full", "DiskFull"],
  ["stopped", "Stopped"],
  ["exit_nonzero", "Failed"],
])("takes %s to the state %s, once for one name", async (reason, state) => {
  const { endings, last } = await execute((step) => (step === "Run" ? ending(reason) : PROCEED));
  expect([endings.length, last]).toEqual([1, state]);
});

it("backs off for as long as a step asks, and never creates after a failed pull", async () => {
  const pulls = [{ next: "again", waitSeconds: 4 }, ending("pull_failed")];
  const { timesOf, last } = await execute((step, count) => (step === "Pull" ? pulls[count - 1] : PROCEED));
  expect([timesOf("Pull"), timesOf("Create"), last]).toEqual([[0, 4], [], "Failed"]);
});

it("wakes a parked step by itself with a new token, and refuses the old one", async () => {
  const { timesOf, calls, interpreter } = await execute((step) => (step === "Run" ? undefined : PROCEED));
  expect(timesOf("Run")).toEqual([0, 6, 12, 18, 24].map((hours) => hours * 3600));
  expect([-2, -1].map((index) => interpreter.succeed(calls.at(index).token, PROCEED))).toEqual([false, true]);
});

it("retries a step that throws a bounded number of times, and then gives up", async () => {
  const { timesOf, calls, last } = await execute((step) => {
    if (step === "Pull") throw new TypeError("a bug");
    return step === "GiveUp" ? ending("internal_error") : PROCEED;
  });
  expect(timesOf("Pull")).toEqual([0, 1, 3, 7, 15, 31, 63]);
  expect(calls.at(-1)).toMatchObject({ step: "GiveUp", error: "TypeError" });
  expect([calls.at(-1).at < 2 * MINUTE, last]).toEqual([true, "Failed"]);
});

it.each(["Lambda.TooManyRequestsException", "ServiceBusy", "Sandbox.Timedout"])(
  "waits out a long run of %s, with pauses that are random and at most 30 s",
  async (name) => {
    const { last, timesOf } = await execute((step, count) => {
      if (step === "Pull" && count <= 100) throw Object.assign(new Error("Rate Exceeded."), { name });
      return step === "Run" ? ending("completed") : PROCEED;
    });
    const pauses = timesOf("Pull").flatMap((time, index, all) => (index > 0 ? time - all[index - 1] : []));
    expect([last, new Set(pauses).size > 50, Math.max(...pauses) <= 30]).toEqual(["Completed", true, true]);
  },
);

it("fails an execution whose Choice reads a missing field, as AWS does", async () => {
  expect((await execute(() => ({ unexpected: true }))).endings[0].error).toBe("States.Runtime");
});

it("refuses a definition with a field that it does not know", () => {
  const definition = stateMachine("steps");
  definition.States.Run.HeartbeatSeconds = 60;
  expect(() => new Interpreter(definition, {})).toThrow("HeartbeatSeconds");
});
