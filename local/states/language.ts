// The part of the Amazon States Language that Berth uses. Anything else is refused, never ignored.
import * as z from "zod";

const path = z.string().regex(/^\$\$?(\.\w+)*$/);

const errors = z.array(z.string()).min(1);

const task = z.strictObject({
  Type: z.literal("Task"),
  Resource: z.enum(["arn:aws:states:::lambda:invoke", "arn:aws:states:::lambda:invoke.waitForTaskToken"]),
  Parameters: z.strictObject({ FunctionName: z.string(), Payload: z.record(z.string(), z.string()) }),
  TimeoutSeconds: z.number(),
  ResultSelector: z.record(z.string(), z.string()).optional(),
  ResultPath: z
    .string()
    .regex(/^\$\.\w+$/)
    .optional(),
  Retry: z
    .array(
      z.strictObject({
        ErrorEquals: errors,
        IntervalSeconds: z.number().default(1),
        BackoffRate: z.number().default(2),
        MaxAttempts: z.number().default(3),
        MaxDelaySeconds: z.number().default(Number.MAX_VALUE),
        JitterStrategy: z.enum(["FULL", "NONE"]).default("NONE"),
      }),
    )
    .default([]),
  Catch: z
    .array(z.strictObject({ ErrorEquals: errors, ResultPath: z.string().regex(/^\$\.\w+$/), Next: z.string() }))
    .default([]),
  Next: z.string(),
});
export type Task = z.infer<typeof task>;

const rule = z.strictObject({ Variable: path, Next: z.string() });

export const definition = z.strictObject({
  Comment: z.string().optional(),
  StartAt: z.string(),
  States: z.record(
    z.string(),
    z.discriminatedUnion("Type", [
      task,
      z.strictObject({
        Type: z.literal("Choice"),
        Choices: z.array(
          z.union([rule.extend({ StringEquals: z.string() }), rule.extend({ NumericEquals: z.number() })]),
        ),
        Default: z.string(),
      }),
      z.strictObject({ Type: z.literal("Wait"), SecondsPath: path, Next: z.string() }),
      z.strictObject({ Type: z.literal("Succeed") }),
      z.strictObject({ Type: z.literal("Fail"), Error: z.string(), Cause: z.string() }),
    ]),
  ),
});
export type Definition = z.infer<typeof definition>;

/** An error as the language sees it: `name` is what Retry and Catch match. */
export class StatesError extends Error {
  constructor(name: string, message: string) {
    super(message);
    this.name = name;
  }
}

export const matches = (names: string[], { name }: Error): boolean =>
  name !== "States.Runtime" && (names.includes(name) || names.includes("States.ALL"));

/** `$.a.b` in the state's data, or `$$.a.b` in the context. A missing field ends the execution, as it does on AWS. */
export function select(expression: string, data: unknown, context?: unknown): unknown {
  const [root, ...keys] = path.parse(expression).split(".");
  const found = keys.reduce((value, key) => Object(value)[key], root === "$$" ? context : data);
  if (found === undefined) throw new StatesError("States.Runtime", `${expression} is not in the input.`);
  return found;
}

/** Fills in the fields whose names end in `.$`. */
export const fill = (template: Record<string, string>, data: unknown, context?: unknown) =>
  Object.fromEntries(
    Object.entries(template).map(([key, value]) =>
      key.endsWith(".$") ? [key.slice(0, -2), select(value, data, context)] : [key, value],
    ),
  );

export const withResult = (data: object, resultPath: string | undefined, result: unknown): object =>
  resultPath === undefined ? Object(result) : { ...data, [resultPath.slice("$.".length)]: result };
