// One execution drives one attempt:
//
//   AwaitHost ► Pull ► Create ► Run ► Completed
//        └───────┴───────┴───────┴──► OutOfMemory, DiskFull, Failed, Stopped, Superseded
//
// Each step parks on a task token, and is answered with an `Outcome` that a Choice state routes. The stack and local
// mode both run this definition, so it keeps to what every engine has: JSONPath states and static timeouts.
import * as z from "zod";
import type { Reason } from "../verdict/verdict.ts";

export const steps = ["AwaitHost", "Pull", "Create", "Run"] as const;
export type Step = (typeof steps)[number];

/** How long a step stays parked before it wakes by itself. At seven events a wake, a year of Run needs 10,000. */
export const parkSeconds: Record<Step, number> = { AwaitHost: 300, Pull: 300, Create: 300, Run: 6 * 3600 };

/** An execution's input. Its history is widely readable, so it holds ids only. */
const executionInput = z.object({ attemptId: z.string(), generation: z.number() });
export type ExecutionInput = z.infer<typeof executionInput>;

export const executionName = ({ attemptId, generation }: ExecutionInput): string => `${attemptId}-g${generation}`;

export const stepEvent = z.union([
  executionInput.extend({ step: z.enum(steps), token: z.string() }),
  executionInput.extend({ step: z.literal("GiveUp"), error: z.string() }),
]);
export type StepEvent = z.infer<typeof stepEvent>;

export type Outcome =
  | { next: "proceed" }
  | { next: "again"; waitSeconds: number }
  | { next: "end"; reason: Reason }
  /** The attempt was withdrawn, or is another execution's now. */
  | { next: "superseded" };

/** Reasons with a terminal state of their own. Every other one ends in `Failed`. */
const terminalStates = { completed: "Completed", oom_killed: "OutOfMemory", disk_full: "DiskFull", stopped: "Stopped" };

/** The errors of a step that say only that AWS was busy or had a fault. See control/ports/passing-trouble.ts. */
export const PASSING_ERRORS = [
  "ServiceBusy",
  "LinkUnavailable",
  "Lambda.TooManyRequestsException",
  "Lambda.ServiceException",
  "Lambda.AWSLambdaException",
  "Lambda.SdkClientException",
  "Lambda.ClientExecutionTimeoutException",
  "Lambda.Unknown",
  "Sandbox.Timedout",
  "Runtime.ExitError",
];

const is = (variable: string, value: string, next: string) => ({ Variable: variable, StringEquals: value, Next: next });

export function stateMachine(stepsFunctionArn: string) {
  const invoke = (step: StepEvent["step"], extra: Record<string, string>) => ({
    FunctionName: stepsFunctionArn,
    Payload: { step, "attemptId.$": "$.attemptId", "generation.$": "$.generation", ...extra },
  });
  const retryFaults = { ErrorEquals: ["States.ALL"], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 6 };
  // For about half an hour. Each pause is random, so that the steps which were refused together do not return together.
  const waitOut = {
    ErrorEquals: PASSING_ERRORS,
    IntervalSeconds: 2,
    BackoffRate: 1.5,
    MaxDelaySeconds: 30,
    JitterStrategy: "FULL",
    MaxAttempts: 120,
  };

  const statesOf = (step: Step, following: string) => ({
    [step]: {
      Type: "Task",
      Resource: "arn:aws:states:::lambda:invoke.waitForTaskToken",
      Parameters: invoke(step, { "token.$": "$$.Task.Token" }),
      TimeoutSeconds: parkSeconds[step],
      ResultPath: "$.outcome",
      // A timeout is no fault, so it spends no retry: the step only looks at the record again.
      Retry: [{ ErrorEquals: ["States.Timeout"], MaxAttempts: 0 }, waitOut, retryFaults],
      Catch: [
        { ErrorEquals: ["States.Timeout"], ResultPath: "$.fault", Next: step },
        { ErrorEquals: ["States.ALL"], ResultPath: "$.fault", Next: "GiveUp" },
      ],
      Next: `After${step}`,
    },
    [`After${step}`]: {
      Type: "Choice",
      Choices: [is("$.outcome.next", "proceed", following), is("$.outcome.next", "again", `${step}Backoff`)],
      Default: "Verdict",
    },
    [`${step}Backoff`]: { Type: "Wait", SecondsPath: "$.outcome.waitSeconds", Next: step },
  });

  return {
    Comment: "One attempt of a Berth job",
    StartAt: "Placed",
    States: {
      // An attempt's first execution is started only once its room is held. A later one has to make sure.
      Placed: {
        Type: "Choice",
        Choices: [{ Variable: "$.generation", NumericEquals: 1, Next: "Pull" }],
        Default: "AwaitHost",
      },
      ...statesOf("AwaitHost", "Pull"),
      ...statesOf("Pull", "Create"),
      ...statesOf("Create", "Run"),
      ...statesOf("Run", "Verdict"),
      GiveUp: {
        Type: "Task",
        Resource: "arn:aws:states:::lambda:invoke",
        Parameters: invoke("GiveUp", { "error.$": "$.fault.Error" }),
        TimeoutSeconds: 120,
        Retry: [waitOut, retryFaults],
        ResultSelector: { "outcome.$": "$.Payload" },
        Next: "Verdict",
      },
      Verdict: {
        Type: "Choice",
        Choices: [
          is("$.outcome.next", "superseded", "Superseded"),
          ...Object.entries(terminalStates).map(([reason, state]) => is("$.outcome.reason", reason, state)),
        ],
        Default: "Failed",
      },
      Completed: { Type: "Succeed" },
      Stopped: { Type: "Succeed" },
      Superseded: { Type: "Succeed" },
      OutOfMemory: { Type: "Fail", Error: "OutOfMemory", Cause: "A process of the job was killed for memory." },
      DiskFull: { Type: "Fail", Error: "DiskFull", Cause: "The disk ran out of bytes or inodes." },
      Failed: { Type: "Fail", Error: "Failed", Cause: "The job's record has the verdict." },
    },
  };
}
